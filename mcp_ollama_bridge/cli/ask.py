"""`ask`: one run, or a chat."""

import asyncio
import os
import sys
import threading
import time
from typing import Any

import click

from mcp_ollama_bridge.agent.types import BadRequest
from mcp_ollama_bridge.catalogue.consent import Decision
from mcp_ollama_bridge.cli.local import local_bridge
from mcp_ollama_bridge.cli.view import View, aside
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.downstream.caller import Caller
from mcp_ollama_bridge.runs.request import Ask
from mcp_ollama_bridge.runs.run import Run
from mcp_ollama_bridge.server.peer import LOCAL
from mcp_ollama_bridge.server.signals import stop_signal

ANSWERS: dict[str, Decision] = {"y": "once", "yes": "once", "a": "always", "always": "always"}


class Keyboard:
    """Lines from stdin. Ctrl-C and the end of input both give None."""

    def __init__(self) -> None:
        self.interrupt = stop_signal()
        self._line: asyncio.Future[bytes] | None = None

    async def line(self, prompt: str) -> str | None:
        click.echo(prompt, nl=False, err=True)
        if self._line is None:
            loop = asyncio.get_running_loop()
            self._line = line = loop.create_future()
            # Unbuffered, in a daemon thread: a read that never returns must not keep the process alive.
            stdin = os.fdopen(0, "rb", 0, closefd=False)
            threading.Thread(
                target=lambda: loop.call_soon_threadsafe(line.set_result, stdin.readline()), daemon=True
            ).start()
        if await self.interrupted(self._line):
            return None
        data, self._line = self._line.result(), None
        return data.decode(errors="replace").strip() if data else None

    async def interrupted(self, work: "asyncio.Future[Any]") -> bool:
        """Wait for `work`, or for Ctrl-C."""
        pressed = asyncio.create_task(self.interrupt.wait())
        await asyncio.wait([work, pressed], return_when=asyncio.FIRST_COMPLETED)
        pressed.cancel()
        return self.interrupt.is_set()


async def converse(config: Config, prompt: str, arguments: dict[str, Any], as_json: bool, trace: bool) -> int:
    keyboard, status = Keyboard(), 0
    async with local_bridge(config) as bridge:
        if not prompt:
            bridge.warm_up()
        while (text := prompt or await keyboard.line("> " if sys.stdin.isatty() else "")) is not None:
            if not text:
                continue
            try:
                run = bridge.runs.start(Ask.parse({"prompt": text, **arguments}), LOCAL, tracing=trace)
            except BadRequest as error:
                aside(f"error: {error}", fg="red")
                return 2
            await _attend(run, View(as_json), keyboard)
            status = int(run.status != "done")
            if prompt or (keyboard.interrupt.is_set() and not sys.stdin.isatty()):
                break
            keyboard.interrupt.clear()
            arguments["conversation_id"] = run.conversation_id
    return status


async def _attend(run: Run, view: View, keyboard: Keyboard) -> None:
    began = time.monotonic()
    with run.watched(view.show, Caller()):
        while not run.ended:
            if await keyboard.interrupted(asyncio.create_task(run.paused(None))):
                run.cancel()
                await run.paused(None)
            elif pending := run.pending:
                view.pause()
                aside(f"The model wants to run:\n{pending.in_full}", bold=True)
                answer = await keyboard.line("Allow? [y]es, [N]o, [a]lways in this run: ")
                if run.pending is pending and not keyboard.interrupt.is_set():
                    run.decide(pending.action, ANSWERS.get((answer or "").lower(), "deny"))
    view.finish(run, time.monotonic() - began)
