"""What goes into the agent and what comes out."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any


@dataclass(frozen=True)
class Answer:
    text: str
    data: Any = None


class Incomplete(Exception):
    """A limit or a dead end stopped the run. The message says which, and what the caller can do."""

    def __init__(self, message: str, partial: str = "") -> None:
        super().__init__(message)
        self.partial = partial

    @classmethod
    def cut_off(cls, partial: str) -> "Incomplete":
        return cls("The answer was cut off. Ask for less at a time, or raise num_predict or num_ctx.", partial)


class BadRequest(Exception):
    """The request cannot be served as it stands. The message says what to change."""


@dataclass
class Step:
    tool: str
    arguments: Json
    ok: bool = False
    ms: int = 0
    may_have_changed: bool = False


@dataclass
class Usage:
    prompt_tokens: int = 0
    generated_tokens: int = 0
    ms: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(frozen=True)
class Event:
    kind: Literal["status", "text", "step", "trace"]
    text: str
    step: Step | None = None


@dataclass
class Record:
    """What a run has done so far. It is kept up to date, so that it is right however the run ends."""

    emit: Callable[[Event], None]
    model: str | None = None
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    partial: str = ""

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
