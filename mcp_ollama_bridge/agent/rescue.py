"""Finds the tool calls that a model wrote as text."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from mcp_ollama_bridge.agent.types import Call

LONGEST_TEXT, LONGEST_REPAIR, MAX_STARTS = 1_000_000, 20_000, 200
_TAG = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<function[=_]")
_XML_CALL = re.compile(r"<function=([\w.-]++)>((?:(?!<function=).)*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([\w.-]++)>\n?((?:(?!<parameter=).)*?)\n?</parameter>", re.DOTALL)
_NAME_BEFORE = re.compile(r"\[TOOL_CALLS\]\s*([\w.-]+)\s*(?:\[ARGS\])?\s*$")
_WRAPPING = re.compile(r"</?tool_call>|\[/?TOOL_CALLS\]|<\|\w+\|>|```\w*|[\s,;]")
_DECODER = json.JSONDecoder(strict=False)


def loose_json(text: str) -> Any:
    """The JSON value in a reply, which may be fenced or slightly broken; else the text itself."""
    text = re.sub(r"\A\s*```\w*|```\s*\Z", "", text)
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return next((value for value, _, _ in _values(text)), text.strip())


def calls_in(text: str, is_tool: Callable[[str], bool], sources: list[str]) -> list[Call]:
    """The calls in `text`. One that also stands in `sources` is a quotation, as is one with prose on both sides."""
    if len(text) > LONGEST_TEXT:
        return []
    found = [(Call(m[1], _xml_arguments(m[2])), m.start(), m.end()) for m in _XML_CALL.finditer(text)]
    for value, start, end in [] if found else _values(text):
        if named := _NAME_BEFORE.search(text[max(0, start - 100) : start]):
            found.append((Call(named[1], value), start, end))
        else:
            items = value.get("tool_calls", [value]) if isinstance(value, dict) else value
            found += [(call, start, end) for call in map(_as_call, items if isinstance(items, list) else []) if call]
    if not found:
        return []
    tagged = _TAG.search(text, 0, found[0][1] + 12) is not None
    opens, closes = (not _WRAPPING.sub("", part) for part in (text[: found[0][1]], text[found[-1][2] :]))
    meant = all(is_tool(call.name) or (opens and closes and call.arguments) for call, _, _ in found)
    if not (tagged or (meant and (opens or closes))):
        return []
    haystacks = [_squashed(source) for source in sources if any(call.name in source for call, _, _ in found)]
    return [call for call, a, b in found if not any(_squashed(text[a:b]) in haystack for haystack in haystacks)]


def looks_like_a_call(text: str) -> bool:
    return _TAG.match(text.lstrip()) is not None


def _squashed(text: str) -> str:
    return "".join(text.split())


def _xml_arguments(body: str) -> Any:
    return loose_json(body) if body.lstrip().startswith("{") else dict(_XML_ARGUMENT.findall(body))


def _as_call(item: Any) -> Call | None:
    if not isinstance(item, dict):
        return None
    item = item["function"] if isinstance(item.get("function"), dict) else item
    name = next(
        (item[key] for key in ("name", "tool", "tool_name", "function") if isinstance(item.get(key), str)), None
    )
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in item]
    if name is None or "description" in item or not (keys or item.keys() <= {"name", "tool", "thought"}):
        return None
    return Call(name, item[keys[0]] or {} if keys else {})


def _values(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each outermost JSON object or array, with its span. Broken JSON is repaired only if its brackets all close."""
    position = 0
    for _ in range(MAX_STARTS):
        if not (opening := re.compile(r"\{|\[(?!/?[A-Z_]+\])").search(text, position)):
            return
        start = opening.start()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except RecursionError:
            return
        except ValueError:
            position = _closing(text, start) or start + 1
            if position == start + 1:
                if re.match(r"""[\[{\s]*["']""", text[start : start + 99]):
                    return  # cut off: what is inside it is no value of its own
                continue
            import json_repair

            try:
                value = json_repair.loads(text[start:position])
            except (ValueError, RecursionError):
                continue
        if isinstance(value, dict | list):
            yield value, start, position


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]', text[start : start + LONGEST_REPAIR]):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return start + token.end()
        if depth > 32:
            break
    return None
