"""Keeps things for their owners, bounded in number and age."""

import secrets
import time
from collections import OrderedDict, defaultdict
from typing import Generic, TypeVar

T = TypeVar("T")


def new_id() -> str:
    return secrets.token_hex(12)


class Shelf(Generic[T]):
    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._owners: defaultdict[str, OrderedDict[str, tuple[float, T]]] = defaultdict(OrderedDict)

    def put(self, owner: str, key: str, item: T) -> None:
        items = self._owners[owner]
        items[key] = time.monotonic(), item
        items.move_to_end(key)
        while len(items) > self._most or time.monotonic() - next(iter(items.values()))[0] > self._seconds:
            items.popitem(last=False)

    def get(self, owner: str, key: str) -> T | None:
        stored = self._owners[owner].get(key)
        return stored[1] if stored and time.monotonic() - stored[0] <= self._seconds else None
