"""Keeps one link open: connects, watches, and reconnects with back-off."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

import anyio
from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge.downstream.errors import DownstreamError
from mcp_ollama_bridge.downstream.link import Link
from mcp_ollama_bridge.downstream.transports import Streams, Transport
from mcp_ollama_bridge.telemetry.logs import log

LONGEST_BACKOFF = 60.0
STABLE_SECONDS = 10


class Lane:
    def __init__(
        self,
        transports: list[Transport],
        open_link: Callable[[Streams], Link],
        prepare: Callable[[Link], Awaitable[None]],
        explain: Callable[[BaseException], str],
        startup_seconds: float,
    ) -> None:
        self._transports, self._open_link, self._prepare = transports, open_link, prepare
        self._explain, self._startup_seconds = explain, startup_seconds
        self.link: Link | None = None
        self.error: str | None = None
        self.settled = asyncio.Event()
        """Set while no attempt is under way: there is a link or an error."""
        self._wanted = asyncio.Event()
        self._failed_at = 0.0
        self._life, self._session = anyio.CancelScope(), anyio.CancelScope()
        self._task = asyncio.create_task(self._supervise())

    async def connected(self) -> Link:
        """The link. A call cuts the back-off short, so a server that is back is used at once."""
        if self.link and not self.link.closed:
            return self.link
        if self.error is None or time.monotonic() - self._failed_at > 0.2:
            if self.settled.is_set():
                self._wanted.set()
                self.settled.clear()
            await self.settled.wait()
        if self.link is None:
            raise DownstreamError(self.error or "The bridge is shutting down.")
        return self.link

    def restart(self, link: Link) -> None:
        if link is self.link:
            link.closed = True
            self._session.cancel()

    async def close(self) -> None:
        self._life.cancel()
        await self._task
        self.settled = asyncio.Event()
        self.error, self._failed_at = "The bridge is shutting down.", float("inf")

    async def _supervise(self) -> None:
        backoff = 0.25
        with self._life:
            while True:
                began = time.monotonic()
                await self._attempt()
                backoff = 0.25 if time.monotonic() - began > STABLE_SECONDS else min(2 * backoff, LONGEST_BACKOFF)
                with anyio.move_on_after(backoff):
                    await self._wanted.wait()
                self.settled.clear()
        self.settled.set()

    async def _attempt(self) -> None:
        errors = []
        self._wanted.clear()
        for transport in self._transports:
            try:
                await self._serve(transport)
            except Exception as error:  # noqa: BLE001 - whatever a transport raises, the server is down
                errors.append(self._explain(error))
            finally:
                link, self.link = self.link, None
            if link:
                log(logging.WARNING, self._explain(DownstreamError("it stopped, and will be restarted.")))
                self._transports = [transport]
                return
        if errors[0] != self.error:
            log(logging.WARNING, errors[0])
        self.error, self._failed_at = errors[0], time.monotonic()
        self.settled.set()

    async def _serve(self, transport: Transport) -> None:
        deadline = anyio.current_time() + self._startup_seconds
        with anyio.CancelScope(deadline=deadline) as self._session:
            async with transport() as streams, anyio.create_task_group() as tasks:
                link = self._open_link(streams)
                await tasks.start(link.run)
                try:
                    await self._prepare(link)
                except (AttributeError, TypeError, KeyError) as error:
                    raise MCPError(0, f"its reply is not MCP ({error})") from None
                self._session.deadline = float("inf")
                self.link, self.error = link, None
                self.settled.set()
        if self.link is None:
            raise DownstreamError(
                f'it did not start in {self._startup_seconds:g} s. Raise "timeouts.startup" if it is slow.'
            )
