"""Runs the calls that a model asks for, and turns whatever happens into notes that it can act on."""

import asyncio
import base64
import difflib
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge.agent.coercion import coerce
from mcp_ollama_bridge.agent.document import Document
from mcp_ollama_bridge.agent.notebook import Note, Notebook
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.places import Places
from mcp_ollama_bridge.agent.types import Call, Event, Json, Record, Step
from mcp_ollama_bridge.catalogue.errors import Denied, Refused
from mcp_ollama_bridge.catalogue.gate import Gate, Origin
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.catalogue.validation import Validator, too_deep
from mcp_ollama_bridge.downstream.errors import DownstreamError

MAX_CALLS_IN_A_TURN = 32
GUESS_SECONDS = 5
# Some servers report a failure as ordinary text.
_FAILURE_TEXT = re.compile(r"(?:\w+ )?error:[^\n]{0,400}\s*", re.IGNORECASE)


class Actions:
    def __init__(
        self, gate: Gate, origin: Origin, offers: list[Offer], places: Places, notebook: Notebook, record: Record
    ) -> None:
        self._gate, self._origin, self._places = gate, origin, places
        self._notebook, self._record = notebook, record
        self.offers = offers

    def find(self, name: str) -> Offer | None:
        exact = [offer for offer in self.offers if offer.name == name]
        loose = exact or [offer for offer in self.offers if offer.short_name == name.rpartition(".")[2]]
        return loose[0] if len(loose) == 1 else None

    async def run(self, calls: list[Call]) -> list[Note]:
        """Read-only calls fan out together; with any other among them, all run in order."""
        taken, excess = calls[:MAX_CALLS_IN_A_TURN], calls[MAX_CALLS_IN_A_TURN:][:1]
        offers = [self.find(call.name) for call in taken]
        if all(offer and offer.tool and offer.tool.read_only for offer in offers):
            notes = list(await asyncio.gather(*map(self.perform, taken)))
        else:
            notes = []
            for call in taken:
                notes.append(await self.perform(call, after_write=any(note.wrote for note in notes)))
        return notes + [_failure(call, f"Only the first {MAX_CALLS_IN_A_TURN} calls of a turn run.") for call in excess]

    async def guess(self, call: Call) -> Note:
        """Make a harmless call that no model asked for. It becomes a step only if its note is written down."""
        try:
            async with asyncio.timeout(GUESS_SECONDS):
                return await self.perform(call, guessed=True)
        except TimeoutError:
            return _failure(call, "It did not answer at once.")

    def adopt(self, note: Note) -> None:
        if note.step and not any(step is note.step for step in self._record.steps):
            self._record.steps.append(note.step)
            self._record.emit(Event("step", note.step.tool, note.step))

    async def perform(self, call: Call, after_write: bool = False, guessed: bool = False) -> Note:
        offer = self.find(call.name)
        if offer is None:
            names = [offer.name for offer in self.offers]
            close = names if len(names) <= 20 else difflib.get_close_matches(call.name[:99], names, 10, 0)
            return _failure(call, f"There is no tool {call.name[:99]} in this run. Available: {', '.join(close)}.")
        arguments = None if too_deep(call.arguments) else coerce(call.arguments, offer.schema)
        if not isinstance(arguments, dict):
            return _failure(call, "The arguments must be one JSON object, not deeply nested.")
        arguments = {
            key: self._steered(offer, key, value) for key, value in arguments.items() if key not in offer.bound
        }
        call = Call(offer.name, arguments)
        if not after_write and (earlier := self._notebook.earlier(call)) and (earlier.ok or earlier.final):
            text = "You already made this call; its result is above. Answer now, or do something else."
            return Note(call, earlier.ok, Document(text), offer.short_name, repeat=True)
        if offer.tool:
            return await self.call_tool(offer.tool, call, self._located(offer, arguments) | offer.bound, offer, guessed)
        assert offer.handler
        try:
            if problem := Validator(offer.schema | {"additionalProperties": False}).problem(arguments):
                raise Refused(f"Invalid arguments: {problem}.")
            return Note(call, True, Document(await offer.handler(**arguments)), offer.name)
        except (Refused, DownstreamError, MCPError) as error:
            return _failure(call, str(error))

    async def call_tool(
        self, tool: Tool, call: Call, arguments: Json, offer: Offer | None = None, guessed: bool = False
    ) -> Note:
        step, began, denied = Step(tool.name, call.arguments), time.perf_counter(), False
        if not guessed:
            self._record.steps.append(step)

        def on_send() -> None:
            nonlocal began
            step.may_have_changed, began = not tool.read_only, time.perf_counter()

        try:
            result = await self._gate.call(tool, arguments, self._origin, on_send=on_send)
            text, images = render(result)
            reads_text = offer is None or bool(offer.path_keys)  # a file may well begin with "Error:"
            step.ok = not result.get("isError") and (reads_text or not _FAILURE_TEXT.fullmatch(text))
        except Refused as error:
            text, images, began, denied = str(error), [], time.perf_counter(), isinstance(error, Denied)
        except (DownstreamError, MCPError) as error:
            text, images = str(error), []
        finally:
            step.ms = round((time.perf_counter() - began) * 1000)
            self._record.usage.ms["tools"] += step.ms
        if not guessed:
            self._record.emit(Event("step", tool.name, step))
        if not step.ok:
            text = f"Error: {text}{await self._hint(offer, call.arguments)}"
        if self._places.root and not (step.ok and "read" in tool.own_name):
            text = text.replace(f"{self._places.root}{os.sep}", "")
        document = await asyncio.to_thread(Document, text) if len(text) > 10**6 else Document(text)
        values = " ".join(
            v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in call.arguments.values()
        )
        title = f"{tool.own_name} {values[:200]}".strip()
        # A failed read may be tried again. Anything else was denied or may have had its effect.
        return Note(
            call,
            step.ok,
            document,
            title,
            images=images,
            wrote=step.may_have_changed,
            final=not tool.read_only,
            denied=denied,
            step=step,
        )

    def _steered(self, offer: Offer, key: str, value: Any) -> Any:
        """A path that a read invents becomes the real one that it must mean. A write is never redirected."""
        if key not in offer.path_keys:
            return value
        if isinstance(value, list):
            return [self._steered(offer, key, item) for item in value]
        if not isinstance(value, str):
            return value
        path = self._places.relative(value)
        if offer.harmless and not self._places.exists(path):
            return self._places.nearest(path) or path
        return path

    def _located(self, offer: Offer, arguments: Json) -> Json:
        root = self._places.root

        def locate(value: Any) -> Any:
            if isinstance(value, list):
                return [locate(item) for item in value]
            is_relative = isinstance(value, str) and not re.match(r"~|\w+:", value)
            return str(Path(root, value)) if root and is_relative else value

        if root is None or (offer.tool and offer.tool.server.built_in) or offer.bound.keys() & {"cwd", "repo_path"}:
            return arguments
        return {key: locate(value) if key in offer.path_keys else value for key, value in arguments.items()}

    async def _hint(self, offer: Offer | None, arguments: Json) -> str:
        paths = [arguments.get(key) for key in offer.path_keys] if offer else []
        missing = [path for path in paths if isinstance(path, str) and not self._places.exists(path)]
        similar = await asyncio.to_thread(self._places.suggestions, missing[0]) if missing else []
        return f" Similar paths that exist: {', '.join(similar)}." if similar else ""


def _failure(call: Call, text: str) -> Note:
    if not isinstance(call.arguments, dict) or too_deep(call.arguments):
        call = Call(call.name, {})  # Ollama refuses a history with such arguments
    return Note(call, False, Document(f"Error: {text}"), call.name[:99])


def render(result: Json) -> tuple[str, list[str]]:
    """All of a result as text and images. What cannot be shown is at least named."""
    parts, images = [], []
    for block in result.get("content") or result.get("contents") or []:
        block = block.get("resource") or block
        kind, data = block.get("mimeType") or "", block.get("data") or block.get("blob")
        if "text" in block:
            parts.append(str(block["text"]))
        elif data and (kind.startswith("image/") or block.get("type") == "image"):
            images.append(data)
        elif data and kind.startswith("text/"):
            parts.append(base64.b64decode(data + "==").decode(errors="replace"))
        elif data:
            parts.append(f"[{kind or 'binary'} data, {len(data) * 3 // 4} bytes, which cannot be shown]")
        else:
            parts.append(f"[link: {block.get('name', '')} {block.get('uri', '')}]")
    text, structured = "\n".join(parts), result.get("structuredContent")
    if structured is not None and not _said_in(text, structured):
        text = f"{text}\n{json.dumps(structured, ensure_ascii=False)}".lstrip()
    return text, images


def _said_in(text: str, value: Any) -> bool:
    if isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        return bool(text) and all(_said_in(text, item) for item in items[:50])
    return (
        value is None
        or str(value) in text
        or json.dumps(value) in text
        or json.dumps(value, ensure_ascii=False) in text
    )
