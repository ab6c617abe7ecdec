"""A model on a host: what it can do, how fast it is, and the request that it always gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.ollama.host import Host, Json, Reply

DEFAULT_CONTEXT = 16_384
SMALL_BILLIONS = 3.5
"""Below this the bridge does what it can in the model's place: SmolLM3-3B loses its way with native calls."""
LOAD_SECONDS = 180


def estimate_tokens(text: str) -> int:
    """On the high side, since Ollama cannot count for us: many tokenisers spend a token on each digit."""
    data = text.encode(errors="replace")
    dear = len(data) - len(data.translate(None, b'0123456789\n{}[]":,_/-'))
    wide = len(data) - len(text)
    return int(dear + 0.75 * wide + (len(text) - dear) / 3.8) + 1


def billions(details: Json) -> float:
    size = re.match(r"([\d.]+)([KMBT])", details.get("parameter_size") or "")
    return float(size[1]) * {"K": 1e-6, "M": 1e-3, "B": 1, "T": 1e3}[size[2]] if size else 7.0


@dataclass
class Model:
    host: Host
    name: str
    capabilities: list[str]
    billions: float
    context: int
    settings: Settings
    prefill_speed: float | None = None
    """Tokens a second, as measured."""
    generation_speed: float | None = None

    @classmethod
    async def describe(cls, host: Host, name: str, settings: Settings) -> "Model":
        shown = await host.query("/api/show", {"model": name})
        info = shown.get("model_info") or {}
        trained = info.get(f"{info.get('general.architecture')}.context_length") or DEFAULT_CONTEXT
        own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
        # Any other length than the loaded one would make Ollama load the model again.
        loaded = [
            m.get("context_length", 0) for m in (await host.query("/api/ps")).get("models") or [] if m["name"] == name
        ]
        wanted = int(own[1]) if own else max([length for length in loaded if length >= 8192] or [DEFAULT_CONTEXT])
        context = min(int(settings.ollama.options.get("num_ctx") or wanted), trained)
        return cls(host, name, shown.get("capabilities") or [], billions(shown.get("details") or {}), context, settings)

    @property
    def small(self) -> bool:
        return self.billions < SMALL_BILLIONS

    def at_most(self, tokens: int) -> Json:
        """The options for a short reply. Thinking counts against the limit too."""
        return {"num_predict": tokens + 3000 * ("thinking" in self.capabilities)}

    async def chat(
        self, messages: list[Json], on_text: Callable[[str], None] | None, options: Json, **extra: Any
    ) -> Reply:
        """`options` are what the turn needs, so they win over the user's."""
        ollama, cap = self.settings.ollama, self.settings.timeouts.ollama_completion
        usual = {"temperature": 0 if self.small else 0.2, "repeat_penalty": 1.0, "num_predict": self.context}
        body = {
            "model": self.name,
            "messages": messages,
            "options": usual | ollama.options | options | {"num_ctx": self.context},
            "keep_alive": ollama.keep_alive,
            "truncate": False,
            "shift": False,
            **extra,
        }
        # `think: false` makes Ollama 0.24 drop `format` on some thinking models.
        if "thinking" in self.capabilities and ollama.think is not None and (ollama.think or "format" not in extra):
            body["think"] = ollama.think
        tokens = sum(len(message["content"]) for message in messages) / 2 + 200 * len(extra.get("tools", ()))
        patience = LOAD_SECONDS + 4 * tokens / (self.prefill_speed or 10)
        if "tools" in extra:
            patience += 2000 / (self.generation_speed or 5)
        reply = await self.host.chat(body, patience, cap / 1000 if cap else None, on_text)
        self._learn_speed(reply.stats)
        return reply

    def _learn_speed(self, stats: Json) -> None:
        # The count includes cached tokens, so the slowest sizeable turn is the one that tells the truth.
        if stats.get("prompt_eval_count", 0) >= 50 and stats.get("prompt_eval_duration"):
            speed = stats["prompt_eval_count"] / stats["prompt_eval_duration"] * 1e9
            self.prefill_speed = min(speed, 1.05 * (self.prefill_speed or speed))
        if stats.get("eval_count", 0) >= 8 and stats.get("eval_duration"):
            self.generation_speed = stats["eval_count"] / stats["eval_duration"] * 1e9
