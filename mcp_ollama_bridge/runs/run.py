"""One run as its callers see it: its state, its pending question and its result."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from mcp_ollama_bridge.agent.types import BadRequest, Event, Json, Record, Step
from mcp_ollama_bridge.catalogue.consent import Decision
from mcp_ollama_bridge.downstream.caller import Caller
from mcp_ollama_bridge.runs.shelf import new_id
from mcp_ollama_bridge.telemetry.logs import printable
from mcp_ollama_bridge.telemetry.masking import mask

Status = Literal["done", "running", "needs_approval", "incomplete", "failed", "cancelled"]
STAGES = ("queue", "prompt_building", "model_load", "prefill", "generation", "tools")


@dataclass
class Pending:
    tool: str
    arguments: Json
    decision: asyncio.Future[Decision]
    nonce: str = field(default_factory=new_id)
    """Makes the action differ for each question, so that no approval fits twice."""

    @property
    def action(self) -> str:
        digest = hashlib.sha256(json.dumps([self.nonce, self.tool, self.arguments]).encode()).hexdigest()[:16]
        shown = " ".join(
            f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in mask(self.arguments, 120).items()
        )
        return f"{self.tool} {' '.join(printable(shown).split())[:600]} #{digest}"

    @property
    def in_full(self) -> str:
        """The exact call, for a person. Lines of a long text are marked, so that none can pose as an argument."""
        lines = [self.tool]
        for key, value in self.arguments.items():
            name = json.dumps(key, ensure_ascii=False)[1:-1]
            if isinstance(value, str) and "\n" in value:
                lines += [f"{name}:", *(f"  | {line}" for line in value.split("\n"))]
            else:
                lines.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
        return printable("\n".join(lines))


class Run(Caller):
    """As a `Caller`, it passes a downstream server's questions to whoever is waiting for the run."""

    wants_progress = True

    def __init__(self, owner: str, conversation_id: str, abandon_seconds: float, elicits: bool) -> None:
        self.id, self.owner, self.conversation_id = new_id(), owner, conversation_id
        self.elicits = elicits
        """Its client can ask the user directly, so no tool call may answer in the user's place."""
        self.record = Record(self._emit)
        self.status: Status = "running"
        self.answer, self.next = "", ""
        self.data: Json = {}
        self.pending: Pending | None = None
        self.activity = "Waiting for the model"
        self.task: asyncio.Task[Status] | None = None
        self._listeners: dict[Callable[[Event], None], Caller] = {}
        self._paused = asyncio.Event()
        self._abandon_seconds = abandon_seconds
        self._abandon: asyncio.TimerHandle | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("running", "needs_approval")

    @contextmanager
    def watched(self, listener: Callable[[Event], None], caller: Caller) -> Iterator[None]:
        self._listeners[listener] = caller
        self._stop_countdown()
        try:
            yield
        finally:
            del self._listeners[listener]
            if not self._listeners and not self.ended:
                reason = "Nobody waited for the run, so it was cancelled. Ask again, and keep waiting."
                self._abandon = asyncio.get_running_loop().call_later(self._abandon_seconds, self.cancel, reason)

    async def paused(self, seconds: float | None) -> None:
        """Wait until the run ends or has a question, for `seconds` at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._paused.wait()

    def cancel(self, reason: str = "The run was cancelled.") -> None:
        if self.task and not self.ended and not self.task.cancelling():
            self.next = reason
            self._resume()
            self.task.cancel()

    def end(self, status: Status) -> None:
        self.status, self.pending, self.task = status, None, None
        self._stop_countdown()
        self._paused.set()

    async def request_approval(self, tool: str, arguments: Json) -> Decision:
        self.pending = pending = Pending(tool, arguments, asyncio.get_running_loop().create_future())
        self.status = "needs_approval"
        self._paused.set()
        return await pending.decision

    def decide(self, action: str, decision: Decision) -> None:
        pending = self.pending
        if pending is None or pending.decision.done():
            raise BadRequest("This run has no open question. Call wait_local_model for its state.")
        if action.strip() != pending.action:
            raise BadRequest(f"That is not the pending action, so nothing ran. It is: {pending.action}")
        self._resume()
        pending.decision.set_result(decision)

    def result(self) -> Json:
        result: Json = {"status": self.status}
        if self.ended:
            steps = self.record.steps
            result |= {"answer": self.answer, **self.data, **({"next": self.next} if self.next else {})}
            result |= {"run_id": self.id, "conversation_id": self.conversation_id, "model": self.record.model}
            result |= {"steps": [shown(step) for step in steps], "warnings": self.record.warnings}
        elif self.pending:
            how = "Call wait_local_model to ask the user again." if self.elicits else (
                "Show the user this action, then pass their decision to approve_local_action."
            )  # fmt: skip
            pending = {"tool": self.pending.tool, "arguments": mask(self.pending.arguments, 1000)}
            result |= {"next": how, "run_id": self.id, "pending": pending | {"action": self.pending.action}}
        else:
            return result | {"next": f"{self.activity}. Call wait_local_model with this run_id.", "run_id": self.id}
        return result | {"changes": [shown(step) for step in self.record.steps if step.may_have_changed]}

    def usage(self) -> Json:
        usage = self.record.usage
        ms = {stage: round(usage.ms[stage], 1) for stage in STAGES}
        return {"prompt_tokens": usage.prompt_tokens, "generated_tokens": usage.generated_tokens, "ms": ms}

    @property
    def _watcher(self) -> Caller:
        return next(reversed(self._listeners.values()), Caller())

    @property
    def capabilities(self) -> Json:
        return self._watcher.capabilities

    async def ask(self, method: str, params: Json | None) -> Json:
        return await self._watcher.ask(method, params)

    def _emit(self, event: Event) -> None:
        if event.kind in ("status", "step"):
            self.activity = event.text if event.kind == "status" else f"Called {event.text}"
        for listener in self._listeners:
            listener(event)

    def _resume(self) -> None:
        self.status, self.pending = "running", None
        self._paused.clear()

    def _stop_countdown(self) -> None:
        if self._abandon:
            self._abandon.cancel()


def shown(step: Step) -> dict[str, Any]:
    return {"tool": step.tool, "arguments": mask(step.arguments, 120), "ok": step.ok, "ms": step.ms}
