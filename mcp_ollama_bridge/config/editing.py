"""Sets one value in JSON with comments, leaving every other character as it was."""

import json
import re
from typing import Any

from mcp_ollama_bridge.config.files import plain_json, without_comments

_NEXT = re.compile(r"[^\s,:]")


def with_value(text: str, keys: list[str], value: Any) -> str:
    """`text` must parse. Raises ValueError if something on the way to `keys` is not an object."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not plain_json(text).strip():
        text = f"{text}{newline if text.strip() else ''}{{}}{newline}"
    plain = plain_json(text)
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', plain)) else "  "

    def written(item: Any, depth: int) -> str:
        return json.dumps(item, indent=unit, ensure_ascii=False).replace("\n", newline + unit * depth)

    start, end = len(plain) - len(plain.lstrip()), len(plain.rstrip())
    for depth, key in enumerate(keys, 1):
        if plain[start] != "{":
            raise ValueError(f'"{keys[depth - 2]}" is not an object' if depth > 1 else "it does not hold an object")
        members = _members(plain, start)
        if key not in members:
            for outer in reversed(keys[depth:]):
                value = {outer: value}
            member = f"{newline}{unit * depth}{json.dumps(key)}: {written(value, depth)}"
            inside = text[: end - 1].rstrip()  # after the last member and any comment on it
            last = max((stop for _, stop in members.values()), default=None)
            if last and "," not in without_comments(text)[last : end - 1]:
                inside = f"{inside[:last]},{inside[last:]}"
            gap = text[len(text[: end - 1].rstrip()) : end - 1]
            return inside + member + (gap if "\n" in gap else newline + unit * (depth - 1)) + text[end - 1 :]
        start, end = members[key]
    return text[:start] + written(value, len(keys)) + text[end:]


def _members(plain: str, start: int) -> dict[str, tuple[int, int]]:
    """The span of each value in the object that opens at `start`."""
    decoder, members, position = json.JSONDecoder(), {}, start + 1

    def advance() -> int:
        found = _NEXT.search(plain, position)
        assert found
        return found.start()

    while plain[position := advance()] != "}":
        key, position = decoder.raw_decode(plain, position)
        begins = advance()
        _, position = decoder.raw_decode(plain, begins)
        members[key] = begins, position
    return members
