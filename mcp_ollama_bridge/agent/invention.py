"""Tells the values that a small model took from the request from those that it made up."""

import re
from collections.abc import Set
from typing import Any

from mcp_ollama_bridge.agent.terms import STOP_WORDS, figures, terms
from mcp_ollama_bridge.agent.types import Json

MAX_PHRASES = 150
_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Za-z][a-z]+)+")


def is_made_up(key: str, value: Any, rule: Json, known: str, tool_terms: Set[str] = frozenset()) -> bool:
    """Whether nothing in `known`, the request and the results so far, gives a reason for this value."""
    said = set(terms(known))
    if isinstance(value, list):
        return all(is_made_up(key, item, rule.get("items", {}), known) for item in value)
    if isinstance(value, bool):
        return not said & {*terms(key), *(set(terms(rule.get("description", ""))) - tool_terms)}
    if isinstance(value, int | float):
        return not figures(str(value)) & figures(f"{known} {rule.get('description', '')}")
    own = set(terms(str(value))) - {"default"}
    # One of the choices that the tool names may well be a synonym of a word in the request.
    return not (own & said or (own and own <= set(terms(f"{rule.get('enum', '')} {rule.get('description', '')}"))))


def without_additions(value: Any, rule: Json, known: str) -> Any:
    """A list of words without those that the model added to the ones it was given."""
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return value
    return [item for item in value if not is_made_up("", item, rule.get("items", {}), known)] or value


def as_written(value: Any, rule: Json, known: str, tool_terms: set[str]) -> list[str]:
    """For a proper name that the request does not have, the phrases of the request that may be meant instead."""
    if not isinstance(value, str) or not _NAME.fullmatch(value) or value.lower() in f"{known} {rule}".lower():
        return []
    words = re.findall(r"[\w'-]+", known[:1000])
    spans = [words[at : at + size] for size in (3, 2, 1) for at in range(len(words) - size + 1)]
    phrases = [
        " ".join(span).removesuffix("'s") for span in spans if not STOP_WORDS & {span[0].lower(), span[-1].lower()}
    ]
    inside = [phrase for phrase in phrases if " " in phrase and phrase.lower() in value.lower()]
    if inside or set(terms(value)) & set(terms(known)):
        return inside[:1]
    return [phrase for phrase in dict.fromkeys(phrases) if not tool_terms & set(terms(phrase))][:MAX_PHRASES]


def choices_named(rule: Json, query: list[str]) -> list[str]:
    """Those of an argument's choices that the request mentions. Some tools list theirs in the description alone."""
    description = rule.get("description", "")
    listed = [] if re.search(r"e\.g|example|such as|like|etc", description) else re.findall(r"'([\w -]+)'", description)
    choices = rule.get("enum") or (listed if listed[1:] and rule.get("type") == "string" else [])
    own = {choice: set(terms(choice)) for choice in choices if isinstance(choice, str)}
    common = set.intersection(*own.values()) if len(own) > 1 else set()
    return [choice for choice, words in own.items() if (words - common) & set(query)]
