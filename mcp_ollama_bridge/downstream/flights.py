"""Works out whose call caused a message of a legacy server, which does not say."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR

from mcp_ollama_bridge.downstream.caller import Caller

PATIENCE_SECONDS = 5


@dataclass(eq=False)
class Flight:
    """A request on its way. Its time limit counts silence: progress renews it, and a question suspends it."""

    caller: Caller
    name: object
    seconds: float | None
    clock: asyncio.Timeout
    answered: bool = False
    landed: bool = False

    def renew(self, seconds: float | None) -> None:
        if not self.landed and not self.clock.expired():
            self.clock.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self.renew(None)
        try:
            yield
        finally:
            self.renew(self.seconds)


class Flights:
    def __init__(self) -> None:
        self.open: dict[Flight, None] = {}
        self.askers: set[object] = set()
        """Tools and prompts that have asked a question. Their calls take turns, so that two never ask at once."""
        self.turn = asyncio.Lock()

    def sole_caller(self) -> Caller | None:
        callers = {flight.caller.client: flight.caller for flight in self.open}
        return callers.popitem()[1] if len(callers) == 1 else None

    async def asker(self) -> Flight:
        """The call behind a question that has just arrived. It waits for the answer, so it outlasts the others."""
        suspects = list(self.open)
        for _ in range(PATIENCE_SECONDS * 100):
            suspects = [flight for flight in suspects if not flight.answered]
            if not suspects or any(flight.landed for flight in suspects):
                break  # the asker may be the one that gave up
            if len({flight.caller.client for flight in suspects}) == 1:
                self.askers.update([suspects[0].name] * (len(suspects) == 1))
                return suspects[-1]
            await asyncio.sleep(0.01)
        self.askers.update(flight.name for flight in suspects)
        raise MCPError(INTERNAL_ERROR, "The bridge cannot tell whose call this question belongs to. Call again.")
