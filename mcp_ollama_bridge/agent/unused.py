"""What a request says that a call's arguments do not. It points to an argument that was left out or misread."""

import json
import re
from typing import Any

from mcp_ollama_bridge.agent.coercion import kinds
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.terms import figures, terms
from mcp_ollama_bridge.agent.types import Json

_NAME = re.compile(r"""(?<=[\w,:] )[A-Z][\w-]+|(?<!\w)["'`“]([^"'`”\n]+)["'`”](?!\w)""")


class Unused:
    def __init__(self, request: str, offer: Offer, arguments: Json) -> None:
        self._arguments, given = arguments, json.dumps(list(arguments.values()), ensure_ascii=False)
        self._stated = figures(request)
        self._numbers = self._stated - figures(given)
        self._terms = set(terms(request)) - set(terms(given)) - offer.name_terms
        names = terms(" ".join(match[0] for match in _NAME.finditer(request)))
        self._names = self._terms.intersection(names) - offer.headline_terms

    def may_belong_to(self, key: str, rule: Json) -> bool:
        if kinds(rule) & {"integer", "number"}:
            return bool(self._numbers) and not figures(str(self._arguments.get(key))) & self._stated
        takes_a_name = self._names and "enum" not in rule and "boolean" not in kinds(rule)
        return key not in self._arguments and bool(takes_a_name or self._names_the(key))

    def supports(self, key: str, value: Any) -> bool:
        if isinstance(value, bool):
            return self._names_the(key)
        if isinstance(value, int | float):
            return bool(figures(str(value)) & self._numbers)
        own = set(terms(json.dumps(value, ensure_ascii=False)))
        return bool(own) and own <= (self._terms if self._names_the(key) else self._names)

    def _names_the(self, key: str) -> bool:
        return bool(terms(key)) and terms(key)[-1] in self._terms
