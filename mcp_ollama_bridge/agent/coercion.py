"""Mends arguments whose meaning is clear but whose JSON type is wrong."""

import json
import math
from typing import Any

from mcp_ollama_bridge.agent.types import Json

_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def kinds(schema: Json) -> set[str]:
    declared = schema.get("type") or []
    own = {declared} if isinstance(declared, str) else set(declared)
    return own.union(*(kinds(option) for option in schema.get("anyOf", [])))


def coerce(value: Any, schema: Json) -> Any:
    """`schema` is simplified. A value that it accepts as it stands, such as the string "007", is left alone."""
    allowed = kinds(schema)
    if allowed and not _accepts(allowed, value):
        value = next((option for option in _readings(value) if _accepts(allowed, option)), value)
    fitting = [option for option in schema.get("anyOf", []) if _accepts(kinds(option), value)]
    schema = fitting[0] if len(fitting) == 1 else schema
    if isinstance(value, list):
        choices = schema.get("items", {}).get("enum", [])
        parts = [part.strip() for part in str(value[0]).split(",")] if len(value) == 1 else []
        value = parts if parts and value[0] not in choices and all(part in choices for part in parts) else value
        return [coerce(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        rules = schema.get("properties", {})
        return {
            key: coerce(item, rules.get(key, {}))
            for key, item in value.items()
            if item is not None or key not in rules or key in schema.get("required", []) or "null" in kinds(rules[key])
        }
    if isinstance(value, str) and value not in schema.get("enum", [value]):
        return next((option for option in schema["enum"] if str(option).lower() == value.lower()), value)
    return value


def _accepts(allowed: set[str], value: Any) -> bool:
    kind = _KINDS.get(type(value), "null")
    return kind in allowed or (kind == "integer" and "number" in allowed)


def _readings(value: Any) -> list[Any]:
    if isinstance(value, str):
        text = value.strip()
        try:
            parsed = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except (ValueError, RecursionError):
            return [] if text.startswith("[") else [[value]]
        if isinstance(parsed, float) and not math.isfinite(parsed):
            return []
        return [parsed, *([int(parsed)] if isinstance(parsed, float) and parsed.is_integer() else []), [value]]
    if isinstance(value, float) and value.is_integer():
        return [int(value), str(value), [value]]
    return [] if value is None else [*([json.dumps(value)] if isinstance(value, int | float) else []), [value]]
