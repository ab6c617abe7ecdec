"""The names under which tools and prompts are published."""

import hashlib
import logging
import re
from collections.abc import Container
from fnmatch import fnmatchcase

from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.telemetry.logs import log

LONGEST = 45
OWN_TOOLS = ("ask_local_model", "wait_local_model", "approve_local_action")


def matches(name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def kept(settings: ServerSettings, *names: str) -> bool:
    """Whether the filters keep an item that goes by any of `names`."""
    return any(matches(n, settings.include) for n in names) and not any(matches(n, settings.exclude) for n in names)


def publish(server: str, prefix: str | None, name: str, taken: Container[str]) -> str:
    """A name that every client accepts. Unless it clashes, it depends on nothing but the server and the item."""
    wanted = f"{server}__{name}" if prefix is None else prefix + name
    result = _portable(wanted)
    if result in taken or result in OWN_TOOLS:
        clashed, result = result, _portable(f"{server}__{name}")
        if result in taken:
            result = _portable(f"{server}__{name}/")
        log(logging.WARNING, f'"{clashed}" is taken, so "{server}" has it as "{result}". Give it another "prefix".')
    return result


def _portable(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and 0 < len(name) <= LONGEST:
        return name
    return f"{plain[: LONGEST - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
