"""Starts runs, finds them again for their owners, and ends them."""

import asyncio
import logging
import time
from contextlib import suppress

from mcp_ollama_bridge.agent.loop import Loop
from mcp_ollama_bridge.agent.types import BadRequest, Incomplete, Json, Record
from mcp_ollama_bridge.agent.voice import Voice
from mcp_ollama_bridge.catalogue.consent import Consent, Decision
from mcp_ollama_bridge.catalogue.gate import Origin
from mcp_ollama_bridge.catalogue.validation import Validator, too_deep
from mcp_ollama_bridge.ollama.errors import OllamaError
from mcp_ollama_bridge.ollama.fleet import Fleet
from mcp_ollama_bridge.runs.conversation import Conversation
from mcp_ollama_bridge.runs.queue import Queue
from mcp_ollama_bridge.runs.request import Ask
from mcp_ollama_bridge.runs.run import Run, Status
from mcp_ollama_bridge.runs.shelf import Shelf
from mcp_ollama_bridge.runs.work import Workshop
from mcp_ollama_bridge.telemetry.audit import AuditLog
from mcp_ollama_bridge.telemetry.metrics import Metrics

KEPT_FOR_EACH_IDENTITY = 256
RESULT_SECONDS, CONVERSATION_SECONDS = 3600, 24 * 3600


class Busy(BadRequest):
    """The same request may work later."""


class NotFound(BadRequest):
    pass


class Runs:
    def __init__(self, workshop: Workshop, fleet: Fleet, audit: AuditLog, metrics: Metrics) -> None:
        self._workshop, self._fleet, self._audit, self._metrics = workshop, fleet, audit, metrics
        self._settings = workshop.settings
        self._slots = len(fleet.hosts) * self._settings.ollama.parallel
        self.queue = Queue(self._slots)
        self.active: dict[str, Run] = {}
        self.accepting = True
        self._ended: Shelf[Run] = Shelf(KEPT_FOR_EACH_IDENTITY, RESULT_SECONDS)
        self._conversations: Shelf[Conversation] = Shelf(KEPT_FOR_EACH_IDENTITY, CONVERSATION_SECONDS)

    def start(self, ask: Ask, owner: str, *, elicits: bool = False, tracing: bool = False) -> Run:
        """Raises BadRequest. Watch the run at once: it is cancelled when nobody has done so for a while."""
        _check(ask)
        if not self.accepting:
            raise Busy("The bridge is shutting down. Try again shortly.")
        if len(self.active) >= self._slots + self._settings.agent.max_queue:
            raise Busy(f"The queue is full with {len(self.active)} runs. Try again later, or raise agent.maxQueue.")
        conversation = self._conversations.get(owner, ask.conversation_id) if ask.conversation_id else Conversation()
        if conversation is None:
            raise NotFound("That conversation_id is unknown or has expired. Leave it out to start a new conversation.")
        run = Run(owner, conversation.id, self._settings.timeouts.abandoned / 1000, elicits)
        self._audit.note("run", who=owner, run=run.id, **ask.model_dump(exclude_defaults=True))
        self._conversations.put(owner, conversation.id, conversation)
        self.active[run.id] = run
        run.task = asyncio.create_task(self._live(run, ask, conversation, tracing))
        run.task.add_done_callback(lambda task: self._finish(run, task))
        return run

    def find(self, run_id: str, owner: str) -> Run:
        run = self.active.get(run_id) or self._ended.get(owner, run_id)
        if run is None or run.owner != owner:
            raise NotFound("That run_id is unknown or has expired. Start again with ask_local_model.")
        return run

    async def close(self) -> None:
        self.accepting = False
        tasks = [run.task for run in self.active.values() if run.task]
        for run in list(self.active.values()):
            run.cancel("The bridge shut down. Ask again.")
        await asyncio.gather(*tasks, return_exceptions=True)

    async def warm_up(self) -> None:
        """Have the model read the fixed start of the prompt before the first question comes."""

        async def nobody(*_: object) -> Decision:
            return "deny"

        record = Record(lambda _: None)
        voice = Voice(self._fleet.candidates(None), record, tracing=False)
        with suppress(OllamaError):
            await self._workshop.ready(record)
            await voice.next_model()
            voice.release()
            loaded = [model["name"] for model in (await voice.model.host.query("/api/ps")).get("models") or []]
            if not self.active and (self._settings.ollama.warm_up or voice.model.name in loaded):
                origin = Origin("warm-up", Run("", "", 0, False), consent=Consent(nobody))
                desk = self._workshop.desk(Ask(prompt="Hello"), [], voice, origin, record)
                await Loop(desk, self._settings.agent).strategy.warm_up()

    async def _live(self, run: Run, ask: Ask, conversation: Conversation, tracing: bool) -> Status:
        record, ms, holding = run.record, run.record.usage.ms, False
        voice = Voice(self._fleet.candidates(ask.model or None, conversation.model), record, tracing)

        async def take_turn(resuming: bool) -> None:
            nonlocal holding
            began = time.perf_counter()
            await self.queue.acquire(run.owner, resuming)
            holding = True
            ms["queue"] += (time.perf_counter() - began) * 1000

        def give_way() -> None:
            nonlocal holding
            if holding:
                holding = False
                self.queue.release()
                voice.release()

        async def ask_user(tool: str, arguments: Json) -> Decision:
            give_way()  # others may use the model while the user thinks
            began = time.perf_counter()
            decision = await run.request_approval(tool, arguments)
            ms["user"] += (time.perf_counter() - began) * 1000
            await take_turn(resuming=True)
            voice.hold()
            return decision

        consent = Consent(ask_user, ask.allow_writes, ask.tools or None, conversation.has_local_data)
        began = time.perf_counter()
        try:
            async with asyncio.timeout(self._settings.timeouts.run / 1000):
                await self._workshop.ready(record)
                began = time.perf_counter()
                await take_turn(resuming=False)
                answer = await self._workshop.work(
                    ask, conversation, voice, Origin(run.owner, run, run.id, consent), record
                )
            run.answer = answer.text
            run.data = {"data": answer.data} if ask.output_schema and not ask.output_file else {}
            return "done"
        except Incomplete as limit:
            run.answer, run.next = limit.partial, str(limit)
            return "incomplete"
        except TimeoutError:
            run.answer, run.next = record.partial, "The run took longer than timeouts.run. Split the task, or raise it."
            return "incomplete"
        except (BadRequest, OllamaError) as error:
            run.answer, run.next = record.partial, str(error)
            return "failed"
        finally:
            give_way()
            conversation.has_local_data |= consent.has_local_data
            elsewhere = sum(ms[stage] for stage in ("queue", "user", "model", "tools"))
            ms["prompt_building"] = max(0, (time.perf_counter() - began) * 1000 - elsewhere)

    def _finish(self, run: Run, task: asyncio.Task[Status]) -> None:
        if task.cancelled():
            run.answer = run.record.partial
            run.end("cancelled")
        elif error := task.exception():
            logging.getLogger(__name__).error("a run crashed", exc_info=error)
            run.next = f"The bridge hit a fault of its own ({type(error).__name__}). Its log has the details."
            run.end("failed")
        else:
            run.end(task.result())
        del self.active[run.id]
        self._ended.put(run.owner, run.id, run)
        self._metrics.run(run.status, **run.usage())
        outcome = {key: value for key, value in run.result().items() if key not in ("steps", "run_id")}
        self._audit.note("outcome", who=run.owner, run=run.id, **outcome)


def _check(ask: Ask) -> None:
    if not ask.prompt.strip():
        raise BadRequest("prompt: it is empty. Say what the local model should do.")
    if ask.output_file and not ask.allow_writes:
        raise BadRequest("output_file is a write. Pass allow_writes as well; the user then approves it.")
    if ask.output_schema and (
        fault := "it is nested too deeply" if too_deep(ask.output_schema) else Validator(ask.output_schema).fault
    ):
        raise BadRequest(f"output_schema is not a valid JSON Schema: {fault}.")
