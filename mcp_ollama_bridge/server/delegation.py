"""`ask_local_model`, `wait_local_model` and `approve_local_action` over MCP."""

import asyncio
import itertools
import time
from contextlib import suppress

from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge.agent.types import BadRequest, Event
from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.catalogue.consent import Decision
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.runs.request import Approve, Ask, Wait
from mcp_ollama_bridge.runs.run import Pending, Run
from mcp_ollama_bridge.server.peer import Peer
from mcp_ollama_bridge.server.wording import as_text

REPLY_SECONDS, HEARTBEAT_SECONDS = 45, 5
# Each poll costs the caller a paid turn, so clients known to wait get longer. Claude Code is not among them:
# inside the desktop application it has the same name and stops at 60 seconds.
PATIENT_CLIENTS = {"visual studio code": 240, "codex": 240}
APPROVAL = "approval:"
ALWAYS = {"type": "boolean", "title": "Also allow this tool for the rest of the run", "default": False}


def reply_seconds(bridge: Bridge, client: str = "") -> float:
    if configured := bridge.settings.timeouts.reply:
        return configured / 1000
    return next((s for name, s in PATIENT_CLIENTS.items() if client.lower().startswith(name)), REPLY_SECONDS)


def resume(bridge: Bridge, arguments: Wait | Approve, owner: str, elicits: bool = False) -> Run:
    """Find the run, and apply the cancellation or decision that the arguments hold."""
    run = bridge.runs.find(arguments.run_id, owner)
    if isinstance(arguments, Approve):
        if elicits or run.elicits:
            raise BadRequest(
                "This client asks the user itself, so an approval cannot be passed on. Call wait_local_model to ask "
                'again. If no question ever appears, set "approval": "tool" in the bridge\'s configuration.'
            )
        run.decide(arguments.action, "deny" if not arguments.approve else "always" if arguments.always else "once")
    elif arguments.cancel:
        run.cancel()
    return run


def wait_seconds(arguments: object, usual: float) -> float:
    asked = isinstance(arguments, Wait) and arguments.wait_seconds >= 0 and not arguments.cancel
    return min(arguments.wait_seconds, 3600) if asked and isinstance(arguments, Wait) else usual


async def delegate(bridge: Bridge, peer: Peer, name: str, params: Json) -> Json:
    elicits, data = peer.elicits and bridge.settings.approval == "auto", params.get("arguments") or {}
    first, arguments = name == "ask_local_model", None
    try:
        if elicits and str(params.get("requestState")).startswith(APPROVAL):
            run = _answered(bridge, peer, params)
        elif first:
            run = bridge.runs.start(Ask.parse(data), peer.identity, elicits=elicits)
        else:
            arguments = Wait.parse(data) if name == "wait_local_model" else Approve.parse(data)
            run = resume(bridge, arguments, peer.identity, elicits)
    except BadRequest as error:
        return _reply({"status": "failed", "next": str(error)})
    try:
        await _follow(run, peer, wait_seconds(arguments, reply_seconds(bridge, peer.name)), elicits)
    except asyncio.CancelledError:
        if first:  # the caller never learnt the id, so nobody could wait for it
            run.cancel()
        raise
    if run.pending and elicits and peer.modern:
        question = {"method": "elicitation/create", "params": _question(run.pending)}
        state = f"{APPROVAL}{run.id}:{run.pending.nonce}"
        return {"resultType": "input_required", "inputRequests": {"approval": question}, "requestState": state}
    return _reply(run.result()) | ({"_meta": {"usage": run.usage()}} if run.ended else {})


def _reply(result: Json) -> Json:
    content = [{"type": "text", "text": as_text(result)}]
    return {"content": content, "structuredContent": result, "isError": result["status"] == "failed"}


def _question(pending: Pending) -> Json:
    schema = {"type": "object", "properties": {"always": ALWAYS}}
    return {"message": f"The local model wants to run:\n\n{pending.in_full}", "requestedSchema": schema}


def _decision(reply: Json) -> Decision:
    if reply.get("action") != "accept":
        return "deny"
    return "always" if (reply.get("content") or {}).get("always") is True else "once"


def _answered(bridge: Bridge, peer: Peer, params: Json) -> Run:
    run_id, _, nonce = params["requestState"].removeprefix(APPROVAL).partition(":")
    run = bridge.runs.find(run_id, peer.identity)
    if run.pending and run.pending.nonce == nonce:
        if reply := (params.get("inputResponses") or {}).get("approval"):
            run.decide(run.pending.action, _decision(reply))
    elif run.status != "cancelled":
        raise BadRequest("That approval was already used or is not the open one, so nothing ran.")
    return run


async def _follow(run: Run, peer: Peer, seconds: float, elicits: bool) -> None:
    deadline, stirred = time.monotonic() + seconds, asyncio.Event()

    def listen(event: Event) -> None:
        if event.kind != "text":
            stirred.set()

    async def heartbeat() -> None:
        for count in itertools.count(1):
            with suppress(TimeoutError):
                await asyncio.wait_for(stirred.wait(), HEARTBEAT_SECONDS)
            stirred.clear()
            await peer.progress(count, None, run.activity)

    beating = asyncio.create_task(heartbeat()) if peer.wants_progress else None
    try:
        with run.watched(listen, peer):
            await run.paused(seconds)
            while (pending := run.pending) and elicits and not peer.modern:
                async with asyncio.timeout(deadline - time.monotonic()):
                    reply = await peer.ask("elicitation/create", _question(pending))
                run.decide(pending.action, _decision(reply))
                await run.paused(deadline - time.monotonic())
    except (TimeoutError, MCPError, BadRequest):
        pass  # unanswered, or answered elsewhere: the run's state says what is next
    finally:
        if beating:
            beating.cancel()
