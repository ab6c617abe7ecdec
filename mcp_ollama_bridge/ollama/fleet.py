"""Chooses the model and host for a run, and the ones to fall back on."""

import itertools
import re
import time
from collections.abc import AsyncIterator
from typing import TypeVar

from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.ollama.errors import ModelMissing, OllamaError, Stalled, Unreachable
from mcp_ollama_bridge.ollama.host import Host, Json
from mcp_ollama_bridge.ollama.model import Model

T = TypeVar("T")
TAGS_SECONDS = 10
SUGGESTED_MODEL = "qwen3:8b"
LARGEST_UNASKED_BILLIONS = 35


def is_remote(entry: Json) -> bool:
    return bool(entry.get("remote_host")) or re.search(r"[:-]cloud$", entry["name"], re.IGNORECASE) is not None


class Fleet:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._ollama = settings, settings.ollama
        self.hosts = [Host(url, self._ollama.api_key) for url in self._ollama.base_url]
        self._tags: dict[Host, tuple[float, list[Json]]] = {}
        self._models: dict[tuple[Host, str, object], Model] = {}
        self._turns = itertools.count()

    async def close(self) -> None:
        for host in self.hosts:
            await host.close()

    async def candidates(self, asked: str | None, previous: Model | None = None) -> AsyncIterator[Model | OllamaError]:
        """The models to try in turn, and the reason for each that cannot be tried."""
        names: list[str | None] = [asked] if asked else [*self._ollama.models] or [None]
        hosts = self.hosts
        if self._ollama.strategy == "round-robin":
            turn = next(self._turns)
            hosts, names = _rotated(hosts, turn), _rotated(names, turn // len(hosts))
        if previous and not previous.host.resting and not asked:
            yield previous
        hosts = sorted(hosts, key=lambda host: (host.resting, not (previous and host is previous.host), host.busy))
        down: set[Host] = set()
        for name in names:
            for host in hosts:
                if host not in down:
                    try:
                        model = await self.model(host, name)
                    except OllamaError as error:
                        if isinstance(error, Unreachable | Stalled):
                            host.rest()
                            down.add(host)
                        yield error
                    else:
                        yield model

    async def installed(self, host: Host, fresh: bool = False) -> list[Json]:
        fetched, tags = self._tags.get(host, (0.0, []))
        if fresh or not tags or time.monotonic() - fetched > TAGS_SECONDS:
            tags = (await host.query("/api/tags")).get("models") or []
            self._tags[host] = time.monotonic(), tags
        return tags

    async def model(self, host: Host, name: str | None) -> Model:
        if name is None:
            return (await self.ranked(host))[0]
        name = self._ollama.aliases.get(name, name)
        entry = _entry(await self.installed(host), name) or _entry(await self.installed(host, fresh=True), name)
        named = {_full(known) for known in (*self._ollama.models, *self._ollama.aliases.values())}
        if is_remote(entry or {"name": name}):
            if _full(name) not in named:
                raise OllamaError(
                    f'{name} runs in the cloud. To use it, name it in "ollama.models" or "ollama.aliases".'
                )
        elif entry is None:
            have = ", ".join(tag["name"] for tag in await self.installed(host)) or "none"
            raise ModelMissing(f"The model {name} is not installed (installed: {have}). Run: ollama pull {name}")
        return await self._described(host, entry or {"name": name})

    async def ranked(self, host: Host) -> list[Model]:
        """The local chat models, best first: those that fit in memory, then with tool support, then the largest."""
        import psutil

        memory = psutil.virtual_memory().total
        local = [entry for entry in await self.installed(host) if not is_remote(entry)]
        sizes = {entry["name"]: entry.get("size", 0) for entry in local}
        models = [await self._described(host, entry) for entry in local]

        def merit(model: Model) -> tuple[bool, bool, bool, float]:
            fits = sizes[model.name] < 0.6 * memory and model.billions <= LARGEST_UNASKED_BILLIONS
            return (
                fits,
                not model.small,
                "tools" in model.capabilities and model.billions >= 1,
                model.billions * (1 if fits else -1),
            )

        if chat := [model for model in models if "embedding" not in model.capabilities]:
            return sorted(chat, key=merit, reverse=True)
        raise ModelMissing(f"Ollama at {host.name} has no local chat model. Run: ollama pull {SUGGESTED_MODEL}")

    async def _described(self, host: Host, entry: Json) -> Model:
        key = host, entry["name"], entry.get("digest")
        if key not in self._models:
            self._models[key] = await Model.describe(host, entry["name"], self._settings)
        return self._models[key]


def _full(name: str) -> str:
    return (name if ":" in name.rpartition("/")[2] else f"{name}:latest").lower()


def _entry(tags: list[Json], name: str) -> Json | None:
    return next((tag for tag in tags if _full(tag["name"]) == _full(name)), None)


def _rotated(items: list[T], by: int) -> list[T]:
    return items[by % len(items) :] + items[: by % len(items)]
