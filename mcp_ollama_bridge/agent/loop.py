"""The agent loop: ask the model for its next move, act on it, repeat."""

from mcp_ollama_bridge.agent.checks import check
from mcp_ollama_bridge.agent.constrained import Constrained
from mcp_ollama_bridge.agent.desk import Desk, Strategy
from mcp_ollama_bridge.agent.native import Native
from mcp_ollama_bridge.agent.types import Answer, Call, Incomplete
from mcp_ollama_bridge.config.settings import Agent
from mcp_ollama_bridge.ollama.errors import BadTurn, ContextOverflow, OllamaError

RETRIES = 3


class Loop:
    def __init__(self, desk: Desk, settings: Agent) -> None:
        self._desk, self._settings = desk, settings
        self._native, self._constrained = Native(desk), Constrained(desk)

    @property
    def strategy(self) -> Strategy:
        model, mode = self._desk.voice.model, self._settings.tool_calling
        native = "tools" in model.capabilities and (mode == "native" or (mode == "auto" and not model.small))
        return self._native if native else self._constrained

    async def run(self) -> Answer:
        desk = self._desk
        for step in range(self._settings.max_steps + 1):
            move = await self._next_move()
            if isinstance(move, Answer):
                check(move.text, desk.notebook, desk.record, desk.wants_changes)
                return move
            if step < self._settings.max_steps:
                desk.notebook.turns.append(await desk.actions.run(move))
            if desk.notebook.stuck:
                raise self._stopped("The model kept making calls that led nowhere. Name the file or tool to use.")
        raise self._stopped(f"The limit of {self._settings.max_steps} steps was reached. Split the task.")

    async def _next_move(self) -> list[Call] | Answer:
        """A failed turn is retried with a changed request, and a failed model replaced. No tool runs again."""
        desk, strategy, failures = self._desk, self.strategy, 0
        while True:
            try:
                await desk.budget.show_new()
                move = await strategy.next_move()
                if isinstance(move, Answer) and desk.output_schema is not None and strategy is self._native:
                    return await self._constrained.answer(draft=move.text)
                return move
            except ContextOverflow:
                desk.budget.tighten()
            except OllamaError as error:
                if isinstance(error, BadTurn) and (failures := failures + 1) < RETRIES:
                    strategy = self._constrained
                    self._constrained.retry()
                else:
                    await desk.voice.next_model(error)
                    strategy, failures = self.strategy, 0

    def _stopped(self, reason: str) -> Incomplete:
        notes = self._desk.notebook.facts or self._desk.notebook.notes
        return Incomplete(reason, "\n".join(f"{note.title}: {note.document.text[:400]}" for note in notes[-2:]))
