"""Runs that outlive a call, and the queue."""

import asyncio

import anyio
import pytest

from mcp_ollama_bridge.runs.request import Ask
from mcp_ollama_bridge.runs.runs import Busy
from tests.harness import ask, eventually, text
from tests.scripted import call, calls

pytestmark = pytest.mark.anyio


async def test_a_run_outlives_its_call_and_can_be_cancelled(bridge, ollama, wire):
    bridge.add()
    bridge.settings["timeouts"] = {"reply": 700}
    progress = []

    async def on_progress(*update):
        progress.append(update[0])

    async with bridge.connect(*wire) as client:

        async def wait(run, **arguments):
            return await client.call_tool("wait_local_model", {"run_id": run["run_id"], **arguments}, None, on_progress)

        ollama.script({**calls(call("raw__echo", text="42")), "seconds": 1.2}, {"content": "It is 42.", "seconds": 0.2})
        run = await ask(client)
        assert run.keys() == {"status", "next", "run_id"}
        with anyio.move_on_after(0.1):
            await wait(run)  # a dropped wait does not cancel
        result = await wait(run, wait_seconds=60)
        assert result.structured_content["answer"] == "It is 42."
        assert all(
            part in text(result) for part in ("It is 42.", "raw__echo", "Nothing was changed", "conversation_id=")
        )
        assert result.meta["usage"]["prompt_tokens"] == 200
        assert progress

        ollama.script(calls(call("raw__nap", seconds=60)))
        run = await ask(client)
        await eventually(lambda: bridge.ran("nap"))
        assert (await wait(run, cancel=True)).structured_content["status"] == "cancelled"
        await eventually(lambda: bridge.ran("cancelled"))
        assert (await wait({"run_id": "0" * 24})).is_error


async def test_cancelling_the_first_call_stops_generation(bridge, ollama, wire):
    ollama.script({"content": "slow", "seconds": 60})
    async with bridge.connect(*wire) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask, client)
            await eventually(lambda: ollama.requests)
            tasks.cancel_scope.cancel()
        await eventually(ollama.hung_up.is_set)


async def test_an_abandoned_run_and_an_overlong_one_end(bridge, ollama):
    bridge.settings["timeouts"] = {"reply": 200, "abandoned": 500, "run": 4000}
    ollama.otherwise = {"content": "slow", "seconds": 60}
    async with bridge.connect() as client:
        for expected in ("cancelled", "incomplete"):
            run = await ask(client)
            await anyio.sleep(1.5 if expected == "cancelled" else 0)
            result = await client.call_tool("wait_local_model", {"run_id": run["run_id"], "wait_seconds": 30})
            assert result.structured_content["status"] == expected


async def test_the_queue_is_fair_and_bounded(opened, bridge, ollama):
    bridge.settings["agent"] = {"maxQueue": 5}
    async with opened() as core:
        await core.ask()
        ollama.script()
        runs = [core.runs.start(Ask(prompt=name), name[0]) for name in ("a1", "a2", "a3", "a4", "b1", "b2")]
        with pytest.raises(Busy, match="full"):
            core.runs.start(Ask(prompt="one more"), "c")
        runs[2].cancel()
        await asyncio.gather(*(run.paused(None) for run in runs))
    assert [request["messages"][-1]["content"] for request in ollama.requests] == ["a1", "a2", "b1", "a4", "b2"]


async def test_a_run_that_waits_for_the_user_frees_the_model(opened, bridge, ollama):
    bridge.add()
    ollama.script(calls(call("raw__plain")))
    async with opened() as core:
        waiting = core.runs.start(Ask(prompt="Go."), "a")
        await waiting.paused(None)
        assert (await core.ask())["status"] == "done"
        assert waiting.status == "needs_approval"


async def test_bad_requests_get_one_line_and_tools_work_without_ollama(bridge):
    bridge.add()
    bridge.env["OLLAMA_BASE_URL"] = "http://127.0.0.1:1"
    (bridge.workspace / ".env").write_text("KEY=1")
    cases = [
        ({}, "ollama serve"),
        ({"prompt": " "}, "empty"),
        ({"file": "a"}, "files"),
        ({"files": ["REDME.md"]}, "Did you mean README.md"),
        ({"files": [".env"]}, "secrets"),
        ({"files": ["*.rs"]}, "nothing in the workspace matches"),
        ({"tools": ["nope*"]}, "raw__*"),
        ({"conversation_id": "guess"}, "unknown"),
        ({"output_schema": {"type": "nope"}}, "not a valid JSON Schema"),
        ({"output_file": "a.md"}, "allow_writes"),
        ({"prompt": "x" * 1_000_001}, "at most"),
    ]
    async with bridge.connect() as client:
        for arguments, expected in cases:
            result = await client.call_tool("ask_local_model", {"prompt": "Hi", **arguments})
            assert result.is_error
            assert expected in result.structured_content["next"]
            assert "\n" not in result.structured_content["next"]
        assert text(await client.call_tool("raw__echo", {"text": "up"})) == "up"
