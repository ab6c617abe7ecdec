"""Runs a stdio server, and ends its whole process tree afterwards."""

import asyncio
import logging
import os
import signal
import sys
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.downstream.errors import DownstreamError
from mcp_ollama_bridge.downstream.pipe import MAX_MESSAGE_BYTES, Pipe
from mcp_ollama_bridge.downstream.programs import environment, find_program
from mcp_ollama_bridge.downstream.sandbox import sandboxed
from mcp_ollama_bridge.telemetry.logs import log

HEAD_START_SECONDS = 0.05  # for the handshake, which starting processes would crowd out
GRACE_SECONDS = 0.7  # for each of EOF and SIGTERM; IDEs give the bridge itself about two seconds


@asynccontextmanager
async def child(name: str, server: ServerSettings, stderr_tail: deque[str]) -> AsyncIterator[tuple[Pipe, Pipe]]:
    await asyncio.sleep(HEAD_START_SECONDS)
    env = environment(server)
    command = [find_program(server.command or "", env["PATH"]), *server.args]
    if server.sandbox:
        command = sandboxed(command, server.sandbox, server.allowed_paths or [], server.cwd, env["PATH"])
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=server.cwd,
            limit=MAX_MESSAGE_BYTES, start_new_session=True,
        )  # fmt: skip
    except OSError as error:
        raise DownstreamError(f'cannot run {command[0]}: {error}. Check "command" and "cwd".') from None
    assert process.stdin and process.stdout and process.stderr
    drain = asyncio.create_task(_drain(name, process.stderr, stderr_tail))
    watch = asyncio.create_task(_end_orphans(process))
    try:
        messages = Pipe(process.stdout, process.stdin)
        yield messages, messages
    finally:
        with anyio.CancelScope(shield=True):
            watch.cancel()
            await _end(process)
            await asyncio.wait([drain], timeout=0.2)
            drain.cancel()


async def _drain(name: str, stderr: asyncio.StreamReader, tail: deque[str]) -> None:
    while chunk := await stderr.read(2**16):
        text = chunk[-2000:].decode(errors="replace")
        tail.extend(line.strip()[:300] for line in text.splitlines() if line.strip())
        log(logging.DEBUG, "stderr", server=name, text=text)


async def _exited(process: asyncio.subprocess.Process, poll: float) -> None:
    # `Process.wait` also waits for the pipes, which a grandchild may hold open.
    while process.returncode is None:
        await asyncio.sleep(poll)


async def _end_orphans(process: asyncio.subprocess.Process) -> None:
    """When the child dies its own children go too, so that the pipe closes and callers hear of it."""
    await _exited(process, 0.5)
    _signal_group(process, force=True)


def _signal_group(process: asyncio.subprocess.Process, force: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)


async def _end(process: asyncio.subprocess.Process) -> None:
    import psutil

    descendants: list[psutil.Process] = []  # some have left the process group, as browsers do
    with suppress(psutil.Error):
        descendants = psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    try:
        assert process.stdin
        process.stdin.close()
        for force in (False, True):
            with anyio.move_on_after(GRACE_SECONDS):
                await _exited(process, 0.005)
            _signal_group(process, force)
    finally:
        _signal_group(process, force=True)
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
