"""The HTTP client for one Ollama."""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic_core import to_json

from mcp_ollama_bridge.config.hosts import is_loopback
from mcp_ollama_bridge.ollama import errors
from mcp_ollama_bridge.ollama.repetition import is_looping
from mcp_ollama_bridge.telemetry.masking import mask_text

if TYPE_CHECKING:
    import httpx

Json = dict[str, Any]
JSON = {"Content-Type": "application/json"}
SILENCE_SECONDS = 120
REST_SECONDS = 30


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: list[Json] = field(default_factory=list)
    cut_off: bool = False
    stats: Json = field(default_factory=dict)


class Host:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._url, self._api_key = url, api_key
        self.name = mask_text(url)
        self.busy = 0
        self._rests_until = 0.0

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import httpx

        return httpx.AsyncClient(
            base_url=self._url,
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else {},
            timeout=httpx.Timeout(None, connect=5),
            trust_env=not is_loopback(urlsplit(self._url).hostname or ""),
        )

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def rest(self) -> None:
        self._rests_until = time.monotonic() + REST_SECONDS

    async def close(self) -> None:
        if "_http" in self.__dict__:
            await self._http.aclose()

    async def query(self, path: str, body: Json | None = None, seconds: float = 15) -> Json:
        with self._translated():
            async with asyncio.timeout(seconds):
                response = await self._http.request("POST" if body else "GET", path, json=body)
            self._check(response.status_code, response.text, body)
            return dict(response.json())

    async def stream(self, path: str, body: Json) -> AsyncGenerator[Json, None]:
        with self._translated():
            async with self._http.stream("POST", path, content=to_json(body), headers=JSON) as response:
                if response.status_code != 200:
                    self._check(response.status_code, (await response.aread()).decode(errors="replace"), body)
                pending = b""
                async for data in response.aiter_bytes():
                    *lines, pending = (pending + data).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        if "error" in (chunk := dict(json.loads(line))):
                            self._check(500, line.decode(errors="replace"), body, midstream=True)
                        yield chunk

    async def chat(
        self, body: Json, first_token_seconds: float, cap_seconds: float | None, on_text: Callable[[str], None] | None
    ) -> Reply:
        """Closing the stream, as a cancellation does, stops the generation."""
        reply = Reply()
        with self._translated():
            async with (
                asyncio.timeout(cap_seconds),
                asyncio.timeout(first_token_seconds) as silence,
                aclosing(self.stream("/api/chat", body)) as chunks,
            ):
                async for chunk in chunks:
                    # Ollama holds a native call back until it is whole, so that silence may be long.
                    quiet = max(SILENCE_SECONDS, first_token_seconds if "tools" in body else 0)
                    silence.reschedule(asyncio.get_running_loop().time() + quiet)
                    message = chunk.get("message") or {}
                    reply.text += message.get("content") or ""
                    reply.thinking += message.get("thinking") or ""
                    reply.calls += message.get("tool_calls") or []
                    if on_text and message.get("content"):
                        on_text(message["content"])
                    if chunk.get("done"):
                        reply.stats, reply.cut_off = chunk, chunk.get("done_reason") == "length"
                    elif is_looping(reply.text or reply.thinking):
                        raise errors.BadTurn("The model kept repeating itself. Reword the request.")
        reply.cut_off |= not reply.stats
        return reply

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout):
            message = f"Cannot reach Ollama at {self.name}. Start it with `ollama serve`, or set OLLAMA_BASE_URL."
            raise errors.Unreachable(message) from None
        except httpx.HTTPError as error:
            message = (
                f"The connection to Ollama at {self.name} broke ({type(error).__name__}). Check that it is running."
            )
            raise errors.Unreachable(message) from None
        except TimeoutError:
            message = f"Ollama at {self.name} did not answer in time. Check its load, or use a smaller model."
            raise errors.Stalled(message) from None
        except (ValueError, TypeError):
            raise errors.Unreachable(f"{self.name} does not answer as Ollama does. Check OLLAMA_BASE_URL.") from None

    def _check(self, status: int, text: str, body: Json | None, midstream: bool = False) -> None:
        if status == 200:
            return
        message = str(json.loads(text).get("error", text)) if text.startswith("{") else text
        short, model = " ".join(message.split())[:300], (body or {}).get("model")
        if status == 404 and model and "model" in message:
            raise errors.ModelMissing(f"The model {model} is not installed. Run: ollama pull {model}")
        if status in (401, 403):
            raise errors.Unreachable(
                f"Ollama at {self.name} answered {status}. Check OLLAMA_API_KEY and the host name."
            )
        if re.search(r"(exceeds?|longer than) the [\w' ]*context|exceed_context_size", message):
            raise errors.ContextOverflow(f"The input does not fit the context of {model}. Pass less, or raise num_ctx.")
        if "format" in (body or {}) and re.search("format|grammar|schema", message):
            raise errors.FormatRejected(f"Ollama rejected the schema: {short}")
        if "memory" in message:
            raise errors.OllamaError(f"{model} does not fit in memory ({short}). Use a smaller model or num_ctx.")
        if "runner" not in message and (
            midstream or re.search(r"pars|XML|invalid character|tool '.*' not found", message)
        ):
            raw = re.search(r"raw='(.*)'", message, re.DOTALL)
            raise errors.BadTurn(f"Ollama could not use the model's reply: {short}", raw[1] if raw else "")
        raise errors.OllamaError(f"Ollama at {self.name} answered {status}: {short}. See its log.")
