"""Holds a small model's arguments to the request: what it made up goes, and what it missed is asked for again."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp_ollama_bridge.agent.invention import as_written, is_made_up, without_additions
from mcp_ollama_bridge.agent.notebook import Notebook
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.agent.unused import Unused
from mcp_ollama_bridge.catalogue.validation import Validator

Rules = dict[str, Json]


class Review:
    def __init__(
        self, offer: Offer, notebook: Notebook, translation: str, ask: Callable[[Rules, list[str]], Awaitable[Any]]
    ) -> None:
        """`ask` has the model fill in these arguments under a grammar, of which those listed are required."""
        self._offer, self._question, self._ask = offer, notebook.question, ask
        earlier = [message["content"] for message in notebook.history] + [note.shown for note in notebook.facts]
        self._known = " ".join([notebook.question, translation, *earlier])

    async def checked(self, rules: Rules, arguments: Any) -> Json:
        """Without optional values that were made up, and with names as the request has them."""
        offer, kept = self._offer, {}
        for key, value in arguments.items() if isinstance(arguments, dict) else ():
            if key in rules and (
                key in offer.required or not is_made_up(key, value, rules[key], self._known, offer.headline_terms)
            ):
                kept[key] = value if offer.writes else await self._as_requested(key, value, rules[key])
        return kept

    async def completed(self, rules: Rules, draft: Json, settled: Json) -> Json:
        """A draft after a second look at what it lacks or has wrong, and at what it left unused in the request."""
        invalid = [key for key in rules if key in draft and Validator(rules[key]).problem(draft[key])]
        arguments = settled | await self.checked(rules, {k: v for k, v in draft.items() if k not in invalid})
        unused = Unused(self._question, self._offer, arguments)
        lacking = [key for key in rules if key not in arguments and key in [*self._offer.required, *invalid]]
        doubted = {key: rule for key, rule in rules.items() if key in lacking or unused.may_belong_to(key, rule)}
        again = await self.checked(doubted, await self._ask(doubted, list(doubted)))
        return arguments | {key: value for key, value in again.items() if key in lacking or unused.supports(key, value)}

    async def _as_requested(self, key: str, value: Any, rule: Json) -> Any:
        phrases = as_written(value, rule, self._known, self._offer.headline_terms)
        if not phrases[1:]:
            return phrases[0] if phrases else without_additions(value, rule, self._known)
        again = await self._ask({key: rule | {"enum": phrases}}, [key])
        return again.get(key, value) if isinstance(again, dict) else value
