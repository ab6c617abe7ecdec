"""Merges the command line, the environment and the file into settings."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError
from pydantic.alias_generators import to_camel
from pydantic_settings import EnvSettingsSource, SettingsError

from mcp_ollama_bridge import NAME
from mcp_ollama_bridge.config.files import read_document
from mcp_ollama_bridge.config.keys import NearMiss, canonical
from mcp_ollama_bridge.config.settings import ENV_PREFIX, ConfigError, ServerSettings, Settings
from mcp_ollama_bridge.config.variables import absolute, expand

Key = tuple[str, ...]
# Set for every child, so that a bridge started by a bridge serves no servers of its own.
NESTED = "MCP_OLLAMA_BRIDGE_NESTED"
SHORT_VARIABLES: dict[str, Key] = {
    "OLLAMA_HOST": ("ollama", "base_url"),
    "OLLAMA_BASE_URL": ("ollama", "base_url"),
    "OLLAMA_MODEL": ("ollama", "models"),
    "OLLAMA_API_KEY": ("ollama", "api_key"),
    "LOG_LEVEL": ("log_level",),
}
_PATHS = (("workspace",), ("audit", "path"), ("prompt_template", "system"), ("prompt_template", "user"))


@dataclass
class Config:
    settings: Settings = field(default_factory=Settings)
    folder: Path = field(default_factory=Path.cwd)
    """Where relative paths start."""
    sources: dict[Key, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """Why a server's entry was left out, by its name."""


def state_folder() -> Path:
    return platformdirs.user_state_path(NAME)


def default_file() -> Path | None:
    if named := os.environ.get(f"{ENV_PREFIX}CONFIG"):
        return Path(named)
    files = (platformdirs.user_config_path(NAME) / f"config.{end}" for end in ("json", "jsonc", "yaml", "yml"))
    return next((file for file in files if file.exists()), None)


def inferred_workspace(folder: Path) -> Path | None:
    """`folder`, unless it is one that a desktop program starts in by accident."""
    folder = folder.resolve()
    return None if Path.home().resolve().is_relative_to(folder) or not folder.is_dir() else folder


def named_workspace(config: Config) -> Path | None:
    """The workspace that the settings or the IDE name. Next come the client's roots and the working directory."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    return config.settings.workspace or (inferred_workspace(Path(project)) if project else None)


def leaves(data: dict[str, Any], at: Key = ()) -> Iterator[tuple[Key, Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*at, key))
        else:
            yield (*at, key), value


def load(file: Path | None = None, overrides: dict[Key, Any] | None = None) -> Config:
    file = file or default_file()
    file = absolute(file, Path.cwd()) if file else None
    config = Config(folder=file.parent if file else Path.cwd())
    misses: list[NearMiss] = []
    merged: dict[str, Any] = {}

    def put(key: Key, value: Any, source: str, folder: Path) -> None:
        if key == ("workspace",) and value in ("", "${workspaceFolder}"):
            return  # an IDE with no folder open passes it on empty or unexpanded
        if key[0] != "mcp_servers":
            try:
                value = expand(value, inferred_workspace(Path.cwd()), folder)
            except ConfigError as error:
                raise ConfigError(f"{spell(key)} (from {source}): {error}") from None
        node = merged
        for part in key[:-1]:
            if not isinstance(node.get(part), dict):
                node[part] = {}
            node = node[part]
        if value != {} or key[-1] not in node:
            node[key[-1]] = absolute(value, folder) if key in _PATHS and isinstance(value, str | Path) else value
            config.sources[key] = source

    if file:
        for key, value in leaves(canonical(read_document(file), Settings, misses)):
            put(key, value, str(file), config.folder)
    for key, value, source in _environment(misses):
        put(key, value, source, Path.cwd())
    for key, value in (overrides or {}).items():
        if value is not None:
            put(key, value, "command line", Path.cwd())

    entries = merged.pop("mcp_servers", {})
    if not isinstance(entries, dict):
        raise ConfigError('"mcpServers" must be an object that maps each name to its entry.')
    try:
        config.settings = Settings(**merged)
    except ValidationError as error:
        raise ConfigError(_explain(error, config.sources)) from None
    _report(misses, entries, config)
    if NESTED not in os.environ:
        _add_servers(entries, config)
    if (workspace := config.settings.workspace) and not workspace.is_dir():
        raise ConfigError(f"The workspace {workspace} is not a folder. Pass an existing one with --workspace.")
    return config


def _environment(misses: list[NearMiss]) -> Iterator[tuple[Key, Any, str]]:
    for name, key in SHORT_VARIABLES.items():
        if os.environ.get(name):
            yield key, os.environ[name], name
    source = EnvSettingsSource(
        Settings, env_prefix=ENV_PREFIX, env_prefix_target="all", env_nested_delimiter="__", env_ignore_empty=True
    )
    try:
        values = source()
    except SettingsError as error:
        raise ConfigError(f"A {ENV_PREFIX} variable is wrong: {error}. Write lists and objects as JSON.") from None
    for key, value in leaves(canonical(values, Settings, misses)):
        if key[:2] == ("ollama", "options") and re.fullmatch(r"-?\d+(\.\d+)?", str(value)):
            value = float(value) if "." in str(value) else int(value)
        yield key, value, ENV_PREFIX + "__".join(key).upper()


def spell(key: tuple[object, ...]) -> str:
    """A setting's name as the file has it. Names that the user chose, such as a server's, stay as they are."""
    chosen = ("mcp_servers", "options", "aliases", "api_keys", "env", "headers", "tools", "bound_arguments")
    pairs = zip(("", *key), map(str, key), strict=False)
    return ".".join(part if before in chosen or "_" not in part else to_camel(part) for before, part in pairs)


def _explain(error: ValidationError, sources: dict[Key, str]) -> str:
    first = error.errors()[0]
    place = spell(first["loc"])
    source = next((f" (from {s})" for key, s in sources.items() if place.startswith(spell(key))), "")
    return f"{place}{source}: {first['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def _report(misses: list[NearMiss], entries: dict[str, Any], config: Config) -> None:
    for miss in misses:
        server = miss.where[1] if len(miss.where) > 2 and miss.where[1] in entries else None
        if server and (miss.unsafe or miss.meant in ("command", "url")):
            config.broken[server] = f"{miss} The server is off until that is fixed."
        elif miss.unsafe:
            raise ConfigError(f"The configuration has an {miss}")
        else:
            config.warnings.append(f"Ignored the {miss}")


def _add_servers(entries: dict[str, Any], config: Config) -> None:
    for name, entry in entries.items():
        try:
            server = ServerSettings.model_validate(entry)
        except ValidationError as error:
            config.broken.setdefault(name, f"{_explain(error, {})} The server is off until that is fixed.")
            continue
        if _is_this_bridge(server, config.settings):
            config.warnings.append(f'Skipped the server "{name}": it is this bridge.')
        elif not server.disabled and name not in config.broken:
            config.settings.mcp_servers[name] = server


def _is_this_bridge(server: ServerSettings, settings: Settings) -> bool:
    if server.url:
        own = rf"https?://(localhost|127\.0\.0\.1|\[::1\]):{settings.http.port}/(mcp|sse)/?"
        return re.fullmatch(own, server.url) is not None
    program = r"mcp[-_]ollama[-_]bridge(\.exe|[@=].*)?"
    # Among the arguments only a bare name counts: a path may be a project folder of that name.
    words = [re.split(r"[/\\]", server.command or "")[-1], *server.args]
    return any(re.fullmatch(program, word) for word in words)
