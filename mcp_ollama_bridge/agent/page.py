"""The constrained strategy's prompt. It only grows at its end, so Ollama's cache serves what was read before."""

import re
from typing import Any

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.types import Json

SYSTEM = "You are a precise assistant. Answer briefly."


class Page:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.retries = 0
        # No model can count lines, and numbering them always would cost tokens.
        self._counts_lines = cues.ABOUT_LINES.search(desk.notebook.question) is not None and not desk.wants_changes

    @property
    def options(self) -> Json:
        """A retry must differ from the request that failed."""
        return {"temperature": min(0.8, 0.3 * self.retries), "seed": self.retries} if self.retries else {}

    def messages(self, instruction: str, lead: str = "") -> list[Json]:
        desk, notebook = self._desk, self._desk.notebook
        messages, request = desk.prompts.opening(SYSTEM, desk.actions.offers, notebook.history, notebook.question)
        seen = "".join(self._shown(note) for note in notebook.notes if not (note.repeat or note.superseded))
        content = f"{seen}{lead}{request}\n{instruction}".rstrip()
        return [*messages, {"role": "user", "content": content, **desk.images(notebook.notes)}]

    async def fitted(self, instruction: str, lead: str = "") -> list[Json]:
        return await self._desk.budget.fitted(lambda: self.messages(instruction, lead))

    async def ask(self, instruction: str, grammar: Json, lead: str = "") -> Any:
        return await self._desk.voice.structured(await self.fitted(instruction, lead), grammar, self.options)

    def _shown(self, note: Note) -> str:
        text = note.shown.strip()
        if "branch" in note.call.name and re.search(r"\bbranch\b", self._desk.notebook.question):
            text = re.sub(r"(?m)^\* (.*)", r"\1 (the current branch)", text)
        elif self._counts_lines and note.shown == note.document.text and self._desk.places.exists(note.title):
            text = "\n".join(f"Line {number}: {line}" for number, line in enumerate(note.shown.splitlines(), 1) if line)
        # Shown a query or a glob, a small model explains it instead of answering.
        plain = self._desk.voice.model.small and note.ok and re.search(r"\*|SELECT ", note.title)
        return f"{'Found in the project' if plain else note.title}:\n```\n{text}\n```\n\n"
