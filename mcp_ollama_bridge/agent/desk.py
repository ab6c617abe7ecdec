"""What a strategy works with, and the interface that it has."""

from dataclasses import dataclass
from typing import Protocol

from mcp_ollama_bridge.agent.actions import Actions
from mcp_ollama_bridge.agent.budget import Budget
from mcp_ollama_bridge.agent.notebook import Note, Notebook
from mcp_ollama_bridge.agent.places import Places
from mcp_ollama_bridge.agent.prompts import Prompts
from mcp_ollama_bridge.agent.types import Answer, Call, Json, Record
from mcp_ollama_bridge.agent.voice import Voice


@dataclass
class Desk:
    voice: Voice
    notebook: Notebook
    actions: Actions
    budget: Budget
    places: Places
    prompts: Prompts
    record: Record
    wants_changes: bool
    output_schema: Json | None

    async def write_down(self, notes: list[Note]) -> None:
        self.notebook.turns.append(notes)
        for note in notes:
            self.actions.adopt(note)
        await self.budget.show_new()

    def images(self, notes: list[Note]) -> Json:
        sees = "vision" in self.voice.model.capabilities
        return {"images": images} if sees and (images := [i for note in notes for i in note.images]) else {}


class Strategy(Protocol):
    async def next_move(self) -> list[Call] | Answer:
        """Raises BadTurn when the model's reply is unusable."""

    async def warm_up(self) -> None:
        """Have the model read the part of the prompt that every run starts with."""
