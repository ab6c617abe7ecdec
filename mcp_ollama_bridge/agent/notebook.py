"""What a run knows. Each strategy writes its prompt from this, so a run can change model without repeating a call."""

from dataclasses import dataclass, field

from mcp_ollama_bridge.agent.document import Document
from mcp_ollama_bridge.agent.types import Call, Json, Step

REPEATS_ALLOWED = 2
FAILURES_ALLOWED = 4


@dataclass(eq=False)
class Note:
    """A call and its result."""

    call: Call
    ok: bool
    document: Document
    title: str
    shown: str = ""
    images: list[str] = field(default_factory=list)
    wrote: bool = False
    final: bool = False
    """Even if it failed, the same call is not made again."""
    denied: bool = False
    repeat: bool = False
    superseded: bool = False
    """It only led to another result, and would distract a small model."""
    step: Step | None = None

    @property
    def empty(self) -> bool:
        return not self.wrote and self.title.partition(" ")[0] in self.call.name and self.shown.strip() == "[]"


@dataclass
class Notebook:
    question: str
    history: list[Json]
    attachments: list[Note] = field(default_factory=list)
    turns: list[list[Note]] = field(default_factory=list)

    @property
    def notes(self) -> list[Note]:
        return [*self.attachments, *(note for turn in self.turns for note in turn)]

    @property
    def facts(self) -> list[Note]:
        return [note for note in self.notes if note.ok and not note.repeat]

    def earlier(self, call: Call) -> Note | None:
        """The same call, if nothing was written since."""
        for note in reversed(self.notes):
            if note.call == call:
                return note
            if note.wrote:
                return None
        return None

    @property
    def stuck(self) -> bool:
        fruitless = [not any(note.ok and not note.repeat for note in turn) for turn in self.turns[-FAILURES_ALLOWED:]]
        repeats = [all(note.repeat for note in turn) for turn in self.turns[-REPEATS_ALLOWED:]]
        return sum(fruitless) == FAILURES_ALLOWED or sum(repeats) == REPEATS_ALLOWED
