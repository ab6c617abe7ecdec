"""`allowedCommands`: a command must equal an allowed one, word for word."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from mcp_ollama_bridge.catalogue.errors import Refused

COMMAND_KEYS = ("command", "cmd", "commands")
ARGUMENT_KEYS = ("args", "arguments", "argv")
# Refused even inside quotes: a server may join the words again and hand them to any shell.
SHELL_SYNTAX = re.compile(r"[;&|<>`$(){}\x00-\x08\x0a-\x1f]|%\w+%")


def commands_in(value: Any, more_keys: list[str]) -> Iterator[list[str]]:
    """The words of each command in the arguments, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from commands_in(item, more_keys)
    elif isinstance(value, dict):
        keys = [key for key in value if key.lower() in COMMAND_KEYS or key in more_keys]
        extra = [word for key in ARGUMENT_KEYS if keys and key not in keys for word in _words(value.get(key) or [])]
        for key, item in value.items():
            if key not in keys or (isinstance(item, list) and item and all(isinstance(part, dict) for part in item)):
                yield from commands_in(item, more_keys)
            elif item is not None:
                for command in item if key.lower() == "commands" and isinstance(item, list) else [item]:
                    yield _words(command) + extra


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        raise Refused("A command must be text or a list of words.")
    parts = [str(part) for part in value] if isinstance(value, list) else [str(value)]
    for part in parts:
        if found := SHELL_SYNTAX.search(part):
            raise Refused(f"The command contains the shell syntax {found[0]!r}. Run one plain command at a time.")
    try:
        return parts if isinstance(value, list) else shlex.split(parts[0])
    except ValueError as error:
        raise Refused(f"The command cannot be parsed: {error}.") from None


def check_command(words: list[str], allowed: list[str]) -> None:
    for entry in allowed:
        stem, open_ended = shlex.split(entry.removesuffix("*")), entry.endswith("*")
        if words == stem or (open_ended and words[: len(stem)] == stem):
            return
    raise Refused(f'{shlex.join(words)[:200]!r} is not in "allowedCommands". Allowed: {", ".join(allowed) or "none"}.')
