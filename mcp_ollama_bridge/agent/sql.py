"""Databases: no model can write a query without the tables and columns, so they are looked up first."""

import asyncio
import re

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.actions import Actions
from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.terms import terms
from mcp_ollama_bridge.agent.types import Call

MAX_TABLES = 8
VERBS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE")
_NAME = re.compile(r"""["'](?:table_|column_)?name["']: ?["']([^"']+)""", re.IGNORECASE)
_COMPUTED = re.compile(r"""\[\s*\{\s*["'][^"']+["']: ?(-?[\d.]+)\s*\}\s*\]""")

Schema = dict[str, list[str]]


def query_key(offer: Offer) -> str | None:
    """The argument that takes SQL, if there is one."""
    keys = [key for key in offer.required if key in ("query", "sql", "statement")]
    return keys[0] if keys and re.search(f"SQL|{'|'.join(VERBS)}", f"{offer.description} {keys[0].upper()}") else None


def verbs(offer: Offer) -> list[str]:
    return [verb for verb in VERBS if verb in offer.description] or [*VERBS[: None if offer.writes else 1]]


def statement_pattern(offer: Offer) -> str:
    """One statement of a kind that the tool takes, with no placeholders."""
    return f'^({"|".join(verbs(offer))}) [^"\\\\;?\\n]+;?$'


def computed(facts: list[Note]) -> str | None:
    """A query with its result, where that is one number and all there is to tell.

    Asked to put it in words, a small model often says that the data is missing, or repeats a number of the question.
    """
    if len(facts) != 1 or not (number := _COMPUTED.fullmatch(facts[0].document.text.strip())):
        return None
    queries = [value for value in facts[0].call.arguments.values() if re.match(r"SELECT \w+\(", str(value))]
    return f"{number[1]} ({queries[0].rstrip(';')})" if queries else None


class Databases:
    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._schemas: dict[str, Schema] = {}

    async def schema(self, server: str, query: list[str]) -> Schema:
        """The tables that `query` names, or else the first few."""
        if server not in self._schemas:
            self._schemas[server] = await self._read(server, set(query))
        return self._schemas[server]

    async def task(self, offer: Offer, query: list[str]) -> str:
        """What comes before the request when a query is to be written."""
        schema = await self.schema(offer.server, query)
        # With no other table to join, a row's id only tempts a model to invent one.
        hidden = {"id"} if len(schema) == 1 and "id" not in query else set()
        shown = {table: ", ".join(c for c in columns if c not in hidden) for table, columns in schema.items()}
        tables = "".join(f"CREATE TABLE {table} ({columns});\n" for table, columns in shown.items())
        return f"{tables}\nWrite a SQL query that {'does this' if offer.writes else 'answers this question'}: "

    async def tool_for(self, offers: list[Offer], query: list[str], changing: bool) -> Offer | None:
        """The tool for a request that names a table."""
        for offer in offers:
            if query_key(offer) and ("INSERT" if changing else "SELECT") in verbs(offer):
                tables = await self.schema(offer.server, query)
                if any(set(terms(table)) <= set(query) for table in tables):
                    about_structure = cues.ABOUT_STRUCTURE.intersection(query) and not changing
                    return (self._table_tool(offer.server, 1) if about_structure else None) or offer
        return None

    def _table_tool(self, server: str, arguments: int) -> Offer | None:
        offers = [o for o in self._actions.offers if o.server == server and o.harmless and "tabl" in o.name_terms]
        return next((offer for offer in offers if len(offer.required) == arguments), None)

    async def _read(self, server: str, query: set[str]) -> Schema:
        lister, describer = self._table_tool(server, 0), self._table_tool(server, 1)
        if lister is None or not (listed := await self._actions.guess(Call(lister.name, {}))).ok:
            return {}
        tables = _names(listed.document.text)
        tables = ([table for table in tables if set(terms(table)) <= query] or tables)[:MAX_TABLES]
        if describer is None:
            return {table: [] for table in tables}
        calls = [Call(describer.name, {describer.required[0]: table}) for table in tables]
        notes = await asyncio.gather(*map(self._actions.guess, calls))
        return {table: _names(note.document.text) if note.ok else [] for table, note in zip(tables, notes, strict=True)}


def _names(text: str) -> list[str]:
    return _NAME.findall(text) or re.findall(r"^[\s|*-]*([A-Za-z_][\w.]*)", text, re.MULTILINE)
