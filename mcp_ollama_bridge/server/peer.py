"""The client behind a request, as downstream servers and runs reach it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import cached_property
from typing import Any, get_args

import mcp.types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ConfigDict

from mcp_ollama_bridge.downstream.caller import CAPABILITY_FOR, Caller, Json
from mcp_ollama_bridge.runs.shelf import new_id

Context = ServerRequestContext[Any, Any]
LOCAL = "local"
LEVELS: tuple[str, ...] = get_args(types.LoggingLevel)
PARKED, PARKED_SECONDS, MAX_PARKED = "parked:", 600, 1000


class Untyped(BaseModel):
    """Any message, passed on as it is."""

    model_config = ConfigDict(extra="allow")


def untyped(**fields: Any) -> Any:
    return Untyped(**{key: value for key, value in fields.items() if value is not None})


class Peer(Caller):
    def __init__(self, context: Context, log_levels: dict[int, str], *, in_request: bool = True) -> None:
        self.context, self._log_levels, self._in_request = context, log_levels, in_request
        self.modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self._meta: Json = (context.params or {}).get("_meta") or {}
        self.wants_progress = "progressToken" in self._meta
        # A legacy client that has set no level gets what a server chooses to send.
        self.log_level = (
            self._meta.get(types.LOG_LEVEL_META_KEY) if self.modern else log_levels.get(self.session, "debug")
        )
        self.questions: asyncio.Queue[tuple[Json, asyncio.Future[Json]]] | None = None

    @property
    def session(self) -> int:
        """Names a legacy connection, whose handshake is one object for as long as it lasts."""
        return id(self.context.session.client_params)

    @property
    def client(self) -> Hashable:
        if self.context.request is None:
            return LOCAL  # stdio has one client
        return self if self.modern else self.session

    @property
    def identity(self) -> str:
        return self.context.request.scope["user"].username if self.context.request else LOCAL

    @property
    def name(self) -> str:
        params = self.context.session.client_params
        return params.client_info.name if params else ""

    @cached_property
    def _declared(self) -> Json:
        declared = self.context.session.client_capabilities
        return (
            declared.model_dump(by_alias=True, exclude_none=True, include=set(CAPABILITY_FOR.values()))
            if declared
            else {}
        )

    @property
    def capabilities(self) -> Json:
        return self._declared

    @property
    def elicits(self) -> bool:
        modes = self.capabilities.get("elicitation")
        return modes is not None and ("form" in modes or "url" not in modes)

    async def ask(self, method: str, params: Json | None) -> Json:
        if CAPABILITY_FOR.get(method) not in self.capabilities:
            return await super().ask(method, params)
        if self.questions is not None:
            answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
            self.questions.put_nowait((untyped(method=method, params=params).model_dump(), answer))
            return await answer
        related = ServerMessageMetadata(related_request_id=self._request_id)
        reply = await self.context.session.send_request(
            untyped(method=method, params=params), Untyped, metadata=related
        )
        return reply.model_dump()

    async def notify(self, method: str, params: Json) -> None:
        if method == "notifications/message":
            level = self._log_levels.get(self.session, self.log_level)
            if level not in LEVELS or params.get("level") not in LEVELS[LEVELS.index(level) :]:
                return
        elif self.modern:
            return
        await self.context.session.send_notification(untyped(method=method, params=params or None), self._request_id)

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(progress, total, message)

    @property
    def _request_id(self) -> types.RequestId | None:
        return self.context.request_id if self._in_request else None


class Parking:
    """A modern client cannot be asked during a request. The work is parked, and the question returned as the result."""

    def __init__(self) -> None:
        self._parked: dict[str, tuple[Peer, asyncio.Future[Json], asyncio.Future[Json], asyncio.TimerHandle]] = {}

    async def serve(self, peer: Peer, work: Callable[[], Awaitable[Json]]) -> Json:
        params = peer.context.params or {}
        if not peer.modern or not peer.capabilities:
            return await work()
        if not str(params.get("requestState")).startswith(PARKED):
            peer.questions = asyncio.Queue()
            return await self._follow(peer, asyncio.ensure_future(work()))
        parked = self._parked.get(params["requestState"])
        reply = (params.get("inputResponses") or {}).get("question")
        if parked is None or parked[0].identity != peer.identity or parked[0].context.method != peer.context.method:
            raise MCPError(
                types.INVALID_PARAMS, "That requestState is unknown, used or expired. Call again without it."
            )
        if reply is None:
            raise MCPError(types.INVALID_PARAMS, 'inputResponses lacks the answer to "question".')
        first, task, answer, expiry = self._parked.pop(params["requestState"])
        expiry.cancel()
        first.context = peer.context
        if not answer.done():
            answer.set_result(reply)
        return await self._follow(first, task)

    async def _follow(self, peer: Peer, task: asyncio.Future[Json]) -> Json:
        assert peer.questions
        asked: asyncio.Future[Any] = asyncio.ensure_future(peer.questions.get())
        try:
            await asyncio.wait([task, asked], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            asked.cancel()
        if task.done():
            return task.result()
        if len(self._parked) >= MAX_PARKED:
            task.cancel()
            raise MCPError(types.INTERNAL_ERROR, f"{MAX_PARKED} questions are unanswered. Try again later.")
        (question, answer), state = asked.result(), PARKED + new_id()
        expiry = asyncio.get_running_loop().call_later(PARKED_SECONDS, lambda: self._parked.pop(state)[1].cancel())
        self._parked[state] = peer, task, answer, expiry
        return {"resultType": "input_required", "inputRequests": {"question": question}, "requestState": state}
