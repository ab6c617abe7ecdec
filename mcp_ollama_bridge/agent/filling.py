"""Fills in a chosen tool's arguments. A small model is kept to values that exist, wherever there are such."""

import json
import re
from functools import partial
from typing import Any

from mcp_ollama_bridge.agent import sql
from mcp_ollama_bridge.agent.brief import Brief
from mcp_ollama_bridge.agent.coercion import kinds
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.edits import replacement, replacement_keys
from mcp_ollama_bridge.agent.invention import choices_named
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.page import Page
from mcp_ollama_bridge.agent.review import Review
from mcp_ollama_bridge.agent.terms import numbers, terms
from mcp_ollama_bridge.agent.trained import Trained
from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.catalogue.paths import words_of
from mcp_ollama_bridge.ollama.schemas import grammar

COUNTS = ("count", "max_count", "limit", "n")


class Filler:
    def __init__(self, desk: Desk, brief: Brief, databases: sql.Databases, page: Page, trained: Trained) -> None:
        self._desk, self._brief, self._databases, self._page, self._trained = desk, brief, databases, page, trained

    async def arguments(self, offer: Offer) -> Any:
        if not self._desk.voice.model.small:
            return await self._asked(offer, offer.parameters, offer.required)
        if edit := await self._edit(offer):
            return edit
        wanted = {key: rule for key, rule in offer.parameters.items() if self._is_wanted(offer, key)}
        rules = {key: await self._grounded(offer, key, rule) for key, rule in wanted.items()}
        settled = {key: rule["enum"][0] for key, rule in rules.items() if len(rule.get("enum", ())) == 1}
        if offer.name_words & {"log", "history"} and self._brief.wants_the_latest:
            # Shown a list with the latest first, a small model takes the last line for the latest.
            settled |= {key: 1 for key in COUNTS if key in offer.parameters}
        rules = {key: rule for key, rule in rules.items() if key not in settled}
        review = Review(offer, self._desk.notebook, self._brief.english or "", partial(self._asked, offer))
        free = any("enum" not in rules[key] for key in offer.required if key in rules)
        if free and (draft := await self._trained.draft(offer)) is not None:
            every = {key: rule for key, rule in offer.parameters.items() if key not in settled}
            return await review.completed(every | rules, draft, settled)
        value = await self._asked(offer, rules, offer.required)
        return settled | await review.checked(rules, value) if isinstance(value, dict) else value

    async def _asked(self, offer: Offer, rules: dict[str, Json], required: list[str]) -> Any:
        if not rules:
            return {}
        examples = offer.tool.settings.examples if offer.tool else []
        lines = [f"Example: {e.prompt} -> {json.dumps(e.arguments, ensure_ascii=False)}" for e in examples]
        if sql.query_key(offer):
            lead = await self._databases.task(offer, self._brief.terms)
            lines += [f"({self._brief.english})"] if self._brief.english else []
        else:
            lead, about = "", offer.summary if self._desk.voice.model.small else offer.description
            told = [f"- {key}: {text}" for key, rule in rules.items() if (text := _told(rule))]
            lines = [f"\nFunction {offer.short_name}: {about}", *told, *lines, "Write its arguments as JSON."]
        shape = {"type": "object", "properties": rules, "required": [key for key in required if key in rules]}
        return await self._page.ask("\n".join(lines), grammar(shape), lead)

    async def _edit(self, offer: Offer) -> Json | None:
        if len(offer.path_keys) != 1 or not replacement_keys(offer.schema):
            return None
        facts = self._desk.notebook.facts
        files = [note for note in facts if note.title in self._brief.paths]
        query = self._brief.terms + terms(
            " ".join(note.shown for note in facts if not self._desk.places.exists(note.title))
        )
        edit = await replacement(self._page, offer.schema, files, query)
        return {offer.path_keys[0]: edit[0], **edit[1]} if edit else None

    def _is_wanted(self, offer: Offer, key: str) -> bool:
        """A small model fills every argument that it is shown, so some optional ones are shown only on a hint."""
        rule = offer.parameters[key]
        if key in offer.required or key in offer.path_keys:
            return key in offer.required or bool(self._brief.paths)
        if kinds(rule) and kinds(rule) <= {"integer", "number", "null"}:
            needed = sum(kinds(offer.parameters[other]) <= {"integer", "number"} for other in offer.required)
            return len(numbers(self._brief.subject)) > needed
        has_a_use = bool(set(offer.required) - set(offer.path_keys))
        return has_a_use or bool(
            (set(terms(f"{key} {rule.get('enum', '')}")) - offer.headline_terms) & set(self._brief.terms)
        )

    async def _grounded(self, offer: Offer, key: str, rule: Json) -> Json:
        if named := choices_named(rule, self._brief.terms):
            return rule | {"enum": named}
        if "enum" in rule:
            return rule
        if kinds(rule) == {"array"} and "items" in rule:
            return rule | {"items": await self._grounded(offer, key, rule["items"])}
        if key == sql.query_key(offer):
            return {"type": "string", "pattern": sql.statement_pattern(offer)}
        values: list[str] = []
        if key in offer.path_keys:
            values = self._brief.paths_for(offer)
        elif key in ("pattern", "glob") and offer.takes_a_glob:
            values = self._brief.globs
        elif key in ("text", "pattern") and offer.name_words & {"search", "grep"}:
            values = self._brief.literals
        elif "table" in words_of(key):
            values = list(await self._databases.schema(offer.server, self._brief.terms))
        elif key in ("command", "cmd"):
            values = [
                command for command in offer.commands if command in self._desk.notebook.question
            ] or offer.commands
        return {"type": "string", "enum": values} if values and "string" in kinds(rule) else rule


def _told(rule: Json) -> str:
    inner = (rule.get("items") or rule).get("properties", {})
    own = re.sub(r"\s+", " ", rule.get("description", ""))[:300]
    return " ".join(filter(None, [own, *(f"{key} ({told})" for key, part in inner.items() if (told := _told(part)))]))
