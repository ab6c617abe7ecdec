"""Reads JSON with comments, and YAML."""

import json
import re
from pathlib import Path
from typing import Any

from mcp_ollama_bridge.config.settings import ConfigError

MAX_FILE_BYTES = 32 * 2**20
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Check that it is the right file.")
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path.") from None


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)


def without_comments(text: str) -> str:
    """The text with comments turned to spaces, so that every offset stays the same."""
    return _blank(_COMMENT, text)


def plain_json(text: str) -> str:
    """Likewise, and without trailing commas."""
    return _blank(_TRAILING_COMMA, without_comments(text))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if result.setdefault(key, value) != value:
            raise ValueError(f'the key "{key}" appears twice; keep one')
    return result


def parse_json(text: str) -> Any:
    return json.loads(plain_json(text).rstrip() or "{}", object_pairs_hook=_unique)


def _parse_yaml(text: str) -> Any:
    import yaml

    budget = 200_000  # aliases can multiply a small file without end

    def build(node: yaml.Node) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise ValueError("it has over 200,000 values")
        if isinstance(node, yaml.SequenceNode):
            return [build(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            own = _unique([(str(key.value), build(value)) for key, value in node.value])
            merged = own.pop("<<", [])
            return {
                k: v
                for base in [*(merged[::-1] if isinstance(merged, list) else [merged]), own]
                for k, v in dict(base).items()
            }
        # A scalar keeps its spelling unless it reads back the same: `1.10`, `007` and `on` stay text.
        value = None if node.tag.endswith(":str") else yaml.safe_load(node.value)
        if node.tag.endswith(":null") or (isinstance(value, int | float) and str(value).lower() == node.value.lower()):
            return value
        return node.value

    try:
        root = yaml.compose(text, yaml.SafeLoader)
        return build(root) if root else {}
    except (yaml.YAMLError, TypeError) as error:
        raise ValueError(" ".join(str(error).replace('in "<unicode string>",', "at").split())) from None


def read_document(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        document = _parse_yaml(text) if path.suffix.lower() in (".yaml", ".yml") else parse_json(text)
    except json.JSONDecodeError as error:
        found = error.doc[error.pos : error.pos + 1]
        hint = "Write each backslash twice." if "escape" in error.msg else f"Fix the JSON near {found!a}."
        raise ConfigError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. {hint}") from None
    except ValueError as error:
        raise ConfigError(f"Cannot load {path}: {error}.") from None
    except RecursionError:
        raise ConfigError(f"Cannot load {path}: it is nested too deeply.") from None
    if not isinstance(document, dict):
        raise ConfigError(f'{path} must hold an object, such as {{"mcpServers": {{}}}}.')
    return document
