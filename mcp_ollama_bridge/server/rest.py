"""The three tools as plain JSON over HTTP."""

import asyncio
import json
from collections.abc import AsyncIterator

from pydantic_core import from_json
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_ollama_bridge.agent.types import BadRequest, Event
from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.downstream.caller import Caller, Json
from mcp_ollama_bridge.runs.request import Approve, Ask, Wait
from mcp_ollama_bridge.runs.run import Run, shown
from mcp_ollama_bridge.runs.runs import Busy, NotFound
from mcp_ollama_bridge.server.delegation import reply_seconds, resume, wait_seconds
from mcp_ollama_bridge.server.guard import failure


async def rest(bridge: Bridge, kind: type[Ask | Wait | Approve], request: Request) -> Response:
    try:
        data = from_json((await request.body()).removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        return failure(400, f"The body is not UTF-8 JSON: {error}.")
    try:
        arguments, owner = kind.parse(data), request.user.username
        run = bridge.runs.start(arguments, owner) if isinstance(arguments, Ask) else resume(bridge, arguments, owner)
    except BadRequest as error:
        return failure({Busy: 503, NotFound: 404}.get(type(error), 400), str(error))
    if "text/event-stream" in request.headers.get("accept", ""):
        return EventSourceResponse(_stream(run))
    with run.watched(lambda _: None, Caller()):
        waiting = asyncio.create_task(run.paused(wait_seconds(arguments, reply_seconds(bridge))))
        gone = asyncio.ensure_future(request.receive())
        await asyncio.wait([waiting, gone], return_when=asyncio.FIRST_COMPLETED)
        if gone.done() and kind is Ask:
            run.cancel()
        waiting.cancel()
        gone.cancel()
    return JSONResponse(_result(run))


def _result(run: Run) -> Json:
    return run.result() | ({"usage": run.usage()} if run.ended else {})


async def _stream(run: Run) -> AsyncIterator[Json]:
    """The run's id first, so that a dropped stream can be taken up again; the result last."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    paused = asyncio.create_task(run.paused(None))
    paused.add_done_callback(lambda _: events.put_nowait(None))
    try:
        with run.watched(events.put_nowait, Caller()):
            yield {"event": "run", "data": json.dumps({"run_id": run.id})}
            while event := await events.get():
                yield {"event": event.kind, "data": json.dumps(shown(event.step) if event.step else event.text)}
        yield {"event": "result", "data": json.dumps(_result(run))}
    finally:
        paused.cancel()
