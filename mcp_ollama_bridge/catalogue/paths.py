"""`allowedPaths`: finds the paths among a call's arguments and keeps them inside."""

import os
import re
import shlex
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp_ollama_bridge.catalogue.commands import ARGUMENT_KEYS, COMMAND_KEYS
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.config.settings import ServerSettings

PATH_WORDS = {"path", "file", "filename", "filepath", "dir", "directory", "directorie", "dirname", "folder", "cwd"}
PATH_WORDS |= {"root", "workdir", "source", "destination", "dest", "src", "dst"}
TEXT_WORDS = {"content", "text", "body", "message", "query", "sql", "pattern", "regex", "description", "prompt", "code"}
TEXT_WORDS |= {"title", "comment", "diff", "patch", "string", "str", "line", "observation"}
REPOSITORY_KEYS = ("repo_path", "repoPath", "cwd")


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\x00-\x7f]+", name))


def _last_word(key: str) -> str:
    words = [word.removesuffix("s") for word in words_of(key) if not word.isdigit()] or [""]
    return words[-2] if words[-1] in ("name", "list") and len(words) > 1 else words[-1]


def is_path_key(key: str) -> bool:
    return _last_word(key) in PATH_WORDS


class PathGuard:
    def __init__(self, settings: ServerSettings, workspace: Path | None) -> None:
        self._allowed = [Path(os.path.realpath(folder)) for folder in settings.allowed_paths or []]
        self._more_keys, self._command_keys = settings.path_arguments, (*COMMAND_KEYS, *settings.command_arguments)
        self._base = workspace or next(iter(self._allowed), Path.cwd())

    def confine(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with relative paths made absolute, so that the server opens what was checked."""
        start = next((arguments[key] for key in REPOSITORY_KEYS if isinstance(arguments.get(key), str)), None)
        base = self._base if start is None else Path(self.check(start, self._base))
        return {k: self._walk(k, v, self._base if k in REPOSITORY_KEYS else base) for k, v in arguments.items()}

    def check(self, text: str, base: Path | None = None) -> str:
        is_uri = text.strip().lower().startswith("file:")
        try:
            written = unquote(urlsplit(text.strip()).path) if is_uri else os.path.expanduser(text)  # noqa: PTH111
            path = os.path.join(base or self._base, written)  # noqa: PTH118 - keeps a trailing slash
            # Servers differ on whether `..` is applied before or after symlinks, and on backslashes.
            readings = {path, os.path.normpath(path), path.replace("\\", "/"), path.rstrip()}
            if is_uri:  # and on whether `file://etc/x` has a host, and on what `?` and `#` mean
                rest = unquote(text.strip()[5:]).removeprefix("//").removeprefix("localhost")
                readings |= {rest if rest.startswith("/") else f"/{rest}"}
            if all(self._inside(reading) for reading in readings):
                return text if is_uri else path
        except ValueError:
            pass
        allowed = ", ".join(map(str, self._allowed)) or "none"
        raise Refused(f'The path {text[:200]!r} is outside this server\'s "allowedPaths" ({allowed}).')

    def _inside(self, path: str) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(folder) for folder in self._allowed)

    def _walk(self, key: str, value: Any, base: Path) -> Any:
        is_path = key in self._more_keys or is_path_key(key)
        if isinstance(value, list):
            return [self._walk(key, item, base) for item in value]
        if isinstance(value, dict):
            for name in value:
                self._check_stray(name, base)
            return {name: self._walk(name, item, base) for name, item in value.items()}
        if not isinstance(value, str):
            return value
        if is_path and not ("\n" in value and _last_word(key) in ("source", "src")):
            return value if re.match(r"https?://", value) and ".." not in value else self.check(value, base)
        if key in self._command_keys or key in ARGUMENT_KEYS:
            skip = int(key in self._command_keys)  # the program itself lives outside the project
            words = value.split()[skip:]
            with suppress(ValueError):
                words += shlex.split(value)[skip:]
            for word in words:
                self._check_stray(word, base)
        elif _last_word(key) not in TEXT_WORDS or (_last_word(key) == "pattern" and value.startswith("../")):
            self._check_stray(value, base)
        return value

    def _check_stray(self, text: str, base: Path) -> None:
        """Under a name that says nothing, a value is refused if, taken as a path, it would lead outside."""
        if "\n" in (text := text.strip()) or len(text) > 4096:
            return
        for word in {text, re.sub(r"^(-[\w-]+=|-\w(?=[/~.]))", "", text)}:
            if re.match(r"[/\\]|~[\w-]*(/|$)|[A-Za-z]:[/\\]|(?i:file:)", word) or ".." in re.split(r"[/\\]", word):
                self.check(word, base)
            elif word:
                with suppress(ValueError):
                    if os.path.lexists(base / word.split("/")[0]) and self._inside(str(base)):
                        self.check(word, base)
