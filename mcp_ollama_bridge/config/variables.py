"""Expands the `${...}` variables of IDE configurations."""

import io
import os
import re
from pathlib import Path
from typing import Any

from mcp_ollama_bridge.config.files import read_text
from mcp_ollama_bridge.config.settings import ConfigError, ServerSettings

_VARIABLE = re.compile(r"\$\{([^${}]+)\}")
_WORKSPACE_NAMES = ("workspaceFolder", "workspaceRoot", "workspaceFolderBasename")


def expand(value: Any, workspace: Path | None, folder: Path) -> Any:
    """Fill in the variables of every string in `value`, once. `folder` is where relative paths start."""
    if isinstance(value, dict):
        return {key: expand(item, workspace, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, workspace, folder) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: _lookup(match[1], workspace, folder), value)
    return value


def _lookup(name: str, workspace: Path | None, folder: Path) -> str:
    if name in _WORKSPACE_NAMES:
        if workspace is None:
            raise ConfigError(f"${{{name}}} needs a workspace. Pass --workspace DIR.")
        return workspace.name if name.endswith("Basename") else str(workspace)
    if name == "userHome":
        return str(Path.home())
    if name in ("/", "pathSeparator"):
        return os.sep
    if name.startswith("file:"):
        return read_text(absolute(name.removeprefix("file:"), folder)).strip()
    variable, has_default, default = name.removeprefix("env:").partition(":-")
    if variable.startswith("input:"):  # VS Code prompts for these; here they come from the environment
        variable = re.sub(r"\W", "_", variable.removeprefix("input:")).upper()
    if has_default:
        return os.environ.get(variable) or default
    if variable not in os.environ:
        raise ConfigError(f"the variable {variable} is not set. Set it, or write ${{{variable}:-default}}.")
    return os.environ[variable]


def absolute(path: str | Path, folder: Path) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111 - Path's raises for unknown users


def needs_workspace(server: ServerSettings) -> bool:
    return any(name in _WORKSPACE_NAMES for name in _VARIABLE.findall(server.model_dump_json()))


def resolve(server: ServerSettings, workspace: Path | None, folder: Path) -> ServerSettings:
    """The entry as it will run: variables filled in, `envFile` read and paths absolute."""
    data = server.model_dump()
    data |= expand({key: value for key, value in data.items() if key != "tools"}, workspace, folder)
    server = ServerSettings.model_validate(data)
    server.command, server.url = server.command and server.command.strip(), server.url and server.url.strip()
    server.headers = {name: value.replace("\xa0", " ").strip() for name, value in server.headers.items()}
    for name, value in server.headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"the header {name} has a line break or a character outside ASCII. Retype it.")
    if server.env_file:
        from dotenv import dotenv_values

        text = read_text(absolute(server.env_file, folder))
        values = dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
        server.env = {key: value for key, value in values.items() if value is not None} | server.env
    if server.cwd:
        server.cwd = str(absolute(server.cwd, folder))
    if server.command and server.command.startswith(("./", "../", "~", ".venv/")):
        server.command = str(absolute(server.command, Path(server.cwd or folder)))
    server.args = [str(absolute(arg, folder)) if _is_relative(arg, server, folder) else arg for arg in server.args]
    if server.allowed_paths is not None:
        server.allowed_paths = [str(absolute(path, folder)) for path in server.allowed_paths]
    if server.sandbox:
        server.sandbox.read_paths = [str(absolute(path, folder)) for path in server.sandbox.read_paths]
    return server


def _is_relative(arg: str, server: ServerSettings, folder: Path) -> bool:
    return not server.cwd and arg.startswith(("./", "../")) and os.path.exists(folder / arg)  # noqa: PTH110
