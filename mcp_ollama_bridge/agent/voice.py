"""The agent's line to a model: it counts usage, traces each turn and falls back on failure."""

import json
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from pydantic_core import to_json

from mcp_ollama_bridge.agent.rescue import loose_json
from mcp_ollama_bridge.agent.types import Event, Json, Record
from mcp_ollama_bridge.ollama.errors import BadTurn, FormatRejected, OllamaError, Stalled, Unreachable
from mcp_ollama_bridge.ollama.host import Reply
from mcp_ollama_bridge.ollama.model import Model, estimate_tokens
from mcp_ollama_bridge.telemetry.logs import debugging, log

STAGES = {"load_duration": "model_load", "prompt_eval_duration": "prefill", "eval_duration": "generation"}


def size(messages: list[Json]) -> int:
    calls = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    text = "".join(message["content"] for message in messages) + to_json(calls).decode()
    return estimate_tokens(text) + sum(5 + 800 * len(message.get("images", ())) for message in messages)


class Voice:
    model: Model

    def __init__(self, candidates: AsyncIterator[Model | OllamaError], record: Record, tracing: bool) -> None:
        self._candidates, self._record, self._tracing = candidates, record, tracing
        self._tried: list[Model] = []
        self._failures: list[str] = []
        self._holding = False

    async def next_model(self, failure: OllamaError | None = None) -> None:
        """Take the next model that can be had, or raise every reason why there is none."""
        if failure:
            self._failures.append(str(failure))
            if isinstance(failure, Unreachable | Stalled):
                self.model.host.rest()
        self.release()
        async for candidate in self._candidates:
            if isinstance(candidate, OllamaError):
                self._failures.append(str(candidate))
            elif not any(candidate is tried for tried in self._tried):
                self.model, self._record.model = candidate, candidate.name
                self._tried.append(candidate)
                self.hold()
                if self._failures:
                    self._record.warn(f"Fell back to {candidate.name} at {candidate.host.name}. {self._failures[0]}")
                return
        raise OllamaError(" ".join(dict.fromkeys(self._failures)))

    def hold(self) -> None:
        self._holding = True
        self.model.host.busy += 1

    def release(self) -> None:
        if self._holding:
            self._holding = False
            self.model.host.busy -= 1

    async def chat(
        self, messages: list[Json], *, aloud: bool = False, options: Json | None = None, **extra: Any
    ) -> Reply:
        """One turn. `aloud` streams its text to whoever watches the run."""
        record, began = self._record, time.perf_counter()

        def say(text: str) -> None:
            record.partial += text
            record.emit(Event("text", text))

        if aloud:
            record.partial = ""
        self._trace("prompt", {"model": self.model.name, "messages": messages, **extra})
        try:
            reply = await self.model.chat(messages, say if aloud else None, options or {}, **extra)
        finally:
            record.usage.ms["model"] += (time.perf_counter() - began) * 1000
        record.usage.prompt_tokens += reply.stats.get("prompt_eval_count", 0)
        record.usage.generated_tokens += reply.stats.get("eval_count", 0)
        timing = {stage: reply.stats.get(name, 0) / 1e6 for name, stage in STAGES.items()}
        for stage, ms in timing.items():
            record.usage.ms[stage] += ms
        self._trace("reply", {"text": reply.text, "thinking": reply.thinking, "calls": reply.calls, "ms": timing})
        return reply

    async def structured(self, messages: list[Json], grammar: Json, options: Json | None = None) -> Any:
        """A JSON value. Some engines ignore `format`, so the caller still validates it. Raises BadTurn."""
        try:
            reply = await self.chat(messages, options=options, format=grammar)
        except FormatRejected:
            reply = await self.chat(messages, options=options, format="json")
        if reply.cut_off:
            raise BadTurn("The reply was cut off.")
        return loose_json(reply.text)

    def _trace(self, what: str, fields: Json) -> None:
        if debugging():
            log(logging.DEBUG, what, **fields)
        if self._tracing:
            self._record.emit(Event("trace", json.dumps({what: fields}, ensure_ascii=False, indent=1)))
