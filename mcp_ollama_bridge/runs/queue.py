"""Shares the model fairly: identities take turns, so one who queues many runs delays another by one."""

import asyncio
from collections import deque


class Queue:
    def __init__(self, slots: int) -> None:
        self._free = slots
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def depth(self) -> int:
        return sum(map(len, self._waiting.values()))

    async def acquire(self, owner: str, resuming: bool = False) -> None:
        if self._free:
            self._free -= 1
            return
        turn = asyncio.get_running_loop().create_future()
        line = self._waiting.setdefault(owner, deque())
        line.appendleft(turn) if resuming else line.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            elif turn in line:
                line.remove(turn)
            raise

    def release(self) -> None:
        while self._waiting:
            owner = next(iter(self._waiting))
            line = self._waiting.pop(owner)
            while line and line[0].cancelled():
                line.popleft()
            if line:
                line.popleft().set_result(None)
                if line:
                    self._waiting[owner] = line
                return
        self._free += 1
