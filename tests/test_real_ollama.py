"""Real Ollama with the 135M model. It is too weak for its answers to count, so these check the bridge's part."""

import asyncio

import psutil
import pytest
import toolchain

from mcp_ollama_bridge.runs.request import Ask
from tests.harness import ask, eventually

pytestmark = [pytest.mark.anyio, pytest.mark.xdist_group("ollama")]
# One thread: with more, Ollama slows to a crawl beside the other test workers.
OPTIONS = {"num_predict": 24, "num_ctx": 2048, "num_thread": 1}


@pytest.mark.parametrize("model", [toolchain.TINY_MODEL, f"{toolchain.TINY_MODEL}-plain"])
async def test_a_round_trip_through_the_official_filesystem_server(bridge, real_ollama, model):
    bridge.env["OLLAMA_BASE_URL"] = real_ollama
    bridge.settings |= {
        "workspaceTools": False,
        "ollama": {"models": [model], "options": OPTIONS},
        "timeouts": {"reply": 200_000},
    }
    bridge.settings["mcpServers"] = {"files": toolchain.official_servers(bridge.workspace)["filesystem"]}
    word = {"type": "string", "enum": ["Falcon", "Heron"], "pattern": r"^\D+$"}  # sent as it is, \D crashes the runner
    schema = {"type": "object", "properties": {"title": word}, "required": ["title"]}
    async with bridge.connect() as client:
        result = await ask(client, "What is the title in README.md?", output_schema=schema)
    assert result["status"] == "done", result
    assert result["data"]["title"] in word["enum"]
    assert (result["steps"][0]["tool"], result["steps"][0]["ok"]) == ("files__read_text_file", True)


async def test_ollama_accepts_native_tools_with_odd_schemas(agent, bridge, real_ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", real_ollama)
    odd = {
        "type": ["object"],
        "properties": {"a": True, "b": {"$ref": "#"}, "c": {"anyOf": [{"const": 1}], "required": True}},
    }
    bridge.add(options={"tools": [{"name": "odd", "inputSchema": odd}], "resources": []})
    bridge.settings |= {"workspaceTools": False, "agent": {"toolCalling": "native", "maxSteps": 1}}
    bridge.settings["ollama"] = {"models": [toolchain.TINY_MODEL], "options": OPTIONS}
    assert (await agent("Say hello."))["status"] in ("done", "incomplete")


async def test_runs_spread_over_two_hosts_and_survive_the_loss_of_one(opened, bridge, real_ollama, monkeypatch):
    bridge.settings |= {"workspaceTools": False}
    bridge.settings["ollama"] = {"models": [toolchain.TINY_MODEL], "strategy": "round-robin", "options": OPTIONS}
    with toolchain.ollama_server() as (second, process):
        monkeypatch.setenv("OLLAMA_BASE_URL", f"{real_ollama},{second}")
        async with opened() as core:
            runs = [core.runs.start(Ask(prompt=f"Say {n}.", output_schema={"type": "boolean"}), "a") for n in range(8)]
            await eventually(
                lambda: all(host.busy for host in core.fleet.hosts) and psutil.Process(process.pid).children(), 100
            )
            for victim in [psutil.Process(process.pid), *psutil.Process(process.pid).children()]:
                victim.kill()
            await asyncio.gather(*(run.paused(None) for run in runs))
    assert [run.status for run in runs] == ["done"] * 8
    assert any("Fell back" in warning for run in runs for warning in run.record.warnings)
