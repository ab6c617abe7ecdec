"""Rewrites JSON Schemas into the part that Ollama keeps, and that its grammars survive."""

import json
from typing import Any

from mcp_ollama_bridge.ollama.host import Json

KINDS = ("string", "number", "integer", "boolean", "array", "object", "null")
MAX_DEPTH, MAX_NODES, MAX_ENUM_CHARACTERS, MAX_REPEATS = 12, 2000, 8000, 50
# Ollama drops these or crashes on them, so the model reads them in the description instead.
SPOKEN = ["default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
SPOKEN += ["minLength", "maxLength", "minItems", "maxItems", "uniqueItems"]


def simplify(schema: Any) -> Json:
    """`schema` with references inlined, in `type`, `description`, `enum`, `anyOf`, `properties`, `required`, `items`
    and `minItems` alone. It may accept more than the original, so values are still checked against that."""
    budget = MAX_NODES

    def flat(node: Any, trail: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """The node with `$ref` and `allOf` merged in."""
        nonlocal budget
        budget -= 1
        if not isinstance(node, dict) or budget < 0 or len(trail) > 2 * MAX_DEPTH:
            return {}, trail
        parts = list(node["allOf"]) if isinstance(node.get("allOf"), list) else []
        if isinstance(reference := node.get("$ref"), str) and trail.count(reference) < 2:
            parts, trail = [_target(schema, reference), *parts], (*trail, reference)
        merged: Json = {}
        for part in [*(flat(part, (*trail, ""))[0] for part in parts), node]:
            properties = _of(merged, "properties", dict) | _of(part, "properties", dict)
            required = _of(merged, "required", list) + _of(part, "required", list)
            merged |= part | {"properties": properties, "required": required}
        return merged, trail

    def visit(raw: Any, trail: tuple[str, ...], depth: int) -> Json:
        node, trail = flat(raw, trail) if depth <= MAX_DEPTH else ({}, trail)
        result: Json = {}
        declared = _of(node, "type", list) or [node.get("type")]
        kinds = [kind for kind in KINDS if kind in declared] or ["object"] * bool(node.get("properties"))
        kinds = kinds or ["array"] * ("items" in node)
        options = [visit(option, trail, depth + 1) for option in _of(node, "anyOf", list) or _of(node, "oneOf", list)]
        if options and not node.get("properties") and all(option.keys() - {"description"} for option in options):
            result["anyOf"] = options
        elif kinds:
            result["type"] = kinds[0] if len(kinds) == 1 else kinds
        values = [node["const"]] if "const" in node else _of(node, "enum", list)
        if values and len(json.dumps(values)) <= MAX_ENUM_CHARACTERS:
            result["enum"] = values
        if "object" in kinds and node.get("properties"):
            result["properties"] = {key: visit(rule, trail, depth + 1) for key, rule in node["properties"].items()}
            result["required"] = [key for key in result["properties"] if key in node["required"]]
        if "array" in kinds:
            result["items"] = {} if "prefixItems" in node else visit(node.get("items"), trail, depth + 1)
            if type(node.get("minItems")) is int and 0 < node["minItems"] <= MAX_REPEATS:
                result["minItems"] = node["minItems"]
        # Generators write the bounds of the number type itself, which tell a model nothing.
        facts = [
            f"{key} {node[key]}"
            for key in SPOKEN
            if node.get(key) not in (None, [], "") and len(str(node[key])) < (12 if "imum" in key else 80)
        ]
        if text := " ".join([_of(node, "description", str), f"({', '.join(facts)})" if facts else ""]).strip():
            result["description"] = text
        return result

    return visit(schema, (), 0)


def grammar(simple: Json) -> Json:
    """A simplified schema as a `format`."""
    if "enum" in simple:
        return {"enum": simple["enum"]}
    if "anyOf" in simple:
        return {"anyOf": [grammar(option) for option in simple["anyOf"]]}
    kind = simple.get("type") or list(KINDS)
    if isinstance(kind, list):
        return {"anyOf": [grammar(simple | {"type": one}) for one in kind]}
    result: Json = {"type": kind}
    if kind == "object" and simple.get("properties"):
        result["properties"] = {key: grammar(rule) for key, rule in simple["properties"].items()}
        result["required"] = simple.get("required", [])
    if kind == "array" and simple.get("items"):
        result |= {"items": grammar(simple["items"])} | {k: simple[k] for k in ("minItems", "maxItems") if k in simple}
    if kind == "string" and "pattern" in simple:  # only the agent's own: `simplify` lets none through
        result["pattern"] = simple["pattern"]
    return result


def _of(node: Json, key: str, kind: type) -> Any:
    return node[key] if isinstance(node.get(key), kind) else kind()


def _target(root: Any, reference: str) -> Any:
    if not reference.startswith("#"):
        return None
    for part in reference.split("/")[1:]:
        root = root.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
