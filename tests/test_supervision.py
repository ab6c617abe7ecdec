"""Servers that die, hang or outstay the bridge."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import anyio
import psutil
import pytest

from tests.harness import Harness, eventually, text, wait_until

pytestmark = pytest.mark.anyio
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


def alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def exchange(process, method, params):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


async def test_a_hundred_kills_leave_no_hung_call_and_no_process(bridge):
    bridge.add()
    server, killed = bridge.serve(), []
    async with bridge.connect("http") as client:
        for cycle in range(100):
            with anyio.fail_after(20):
                killed.append(psutil.Process(int(text(await client.call_tool("raw__pid")))))
                async with anyio.create_task_group() as tasks:
                    if cycle % 4 == 0:
                        tasks.start_soon(client.call_tool, "raw__write", {"text": str(cycle), "seconds": 60})
                        await eventually(lambda: len(bridge.ran("write")) > cycle // 4)  # noqa: B023
                    killed[-1].kill()
                await eventually(lambda: not alive(killed[-1]))
        await client.call_tool("raw__pid")
    assert len(bridge.ran("write")) == 25
    assert len(psutil.Process(server.pid).children(recursive=True)) == 1


async def test_only_a_read_only_call_is_sent_again(bridge):
    bridge.add()
    async with bridge.connect() as client:
        assert not (await client.call_tool("raw__die_once")).is_error
        crashed = await client.call_tool("raw__crash")
        assert crashed.is_error
        assert "may have run" in text(crashed)
        assert "out of cheese" in text(crashed)
        assert text(await client.call_tool("raw__echo", {"text": "back"})) == "back"
    assert [name for name, _ in bridge.ran()] == ["die_once", "die_once", "crash", "echo"]


async def test_silence_times_out_and_a_frozen_server_is_replaced(bridge):
    bridge.add(timeout=1, tools={"write": {"timeout": 20}})

    async def ignore(*_):
        pass

    async with bridge.connect() as client:
        assert "timeout" in text(await client.call_tool("raw__nap", {"seconds": 5}))
        assert not (await client.call_tool("raw__nap", {"seconds": 1.3, "progress": True}, None, ignore)).is_error
        assert not (await client.call_tool("raw__write", {"text": "", "seconds": 1.3})).is_error
        frozen = psutil.Process(int(text(await client.call_tool("raw__pid"))))
        frozen.suspend()
        assert (await client.call_tool("raw__pid")).is_error
        await eventually(lambda: not alive(frozen))
        assert int(text(await client.call_tool("raw__pid"))) != frozen.pid


@pytest.mark.parametrize("ending", ["EOF", signal.SIGTERM, signal.SIGINT])
def test_the_whole_process_tree_ends(bridge, ending):
    bridge.add("polite", {"grandchild": True})
    bridge.add("stubborn", {"grandchild": "apart", "linger": 300})
    process = bridge.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    exchange(process, "initialize", HELLO)
    wait_until(lambda: len(psutil.Process(process.pid).children(recursive=True)) == 4)
    tree = psutil.Process(process.pid).children(recursive=True)
    process.stdin.close() if ending == "EOF" else os.kill(process.pid, ending)
    assert process.wait(20) == 0
    wait_until(lambda: not any(map(alive, tree)), 5)


def test_discover_and_then_initialize_connects(bridge):
    process = bridge.start("--log-level", "DEBUG", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    assert "2026-07-28" in exchange(process, "server/discover", {"_meta": meta})["result"]["supportedVersions"]
    assert exchange(process, "initialize", HELLO)["result"]["protocolVersion"] == "2025-11-25"
    process.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
    assert len(exchange(process, "tools/list", {})["result"]["tools"]) == 3
    process.stdin.close()
    assert process.stdout.read() == b""


@pytest.mark.parametrize(("path", "kind"), [("/mcp", None), ("/sse", None), ("/sse", "sse")])
async def test_a_remote_server_is_reconnected(bridge, ollama, path, kind):
    (bridge.folder / "far").mkdir()
    far = Harness(bridge.folder / "far", ollama.url)
    far.add()
    first = far.serve()
    bridge.env["HTTP_PROXY"] = "http://127.0.0.1:1"
    bridge.settings["mcpServers"] = {"far": {"url": far.url + path, "type": kind}, "typo": {"url": far.url}}
    try:
        async with bridge.connect() as client:
            assert len(text(await client.call_tool("far__raw__big", {"size": 3_000_000}))) == 3_000_000
            first.terminate()
            first.wait()
            assert "unavailable" in text(await client.call_tool("far__raw__echo", {"text": "anyone?"}))
            far.start("serve", "--transport", "http", "--port", far.url.rpartition(":")[2])
            with anyio.fail_after(60):
                while (await client.call_tool("far__raw__echo", {"text": "back"})).is_error:
                    await anyio.sleep(0.2)
    finally:
        far.close()
    assert "probably ends in /mcp" in bridge.log.read_text()


def test_a_server_that_never_starts_is_reported(bridge):
    bridge.add("slow", {"delay": 600})
    bridge.settings["timeouts"] = {"startup": 2000}
    bridge.settings["mcpServers"]["broken"] = {"command": "sh", "args": ["-c", "echo no licence >&2; exit 1"]}
    done = bridge.run("tools")
    assert done.returncode == 1
    assert "workspace__read_file" in done.stdout
    assert [line for line in done.stderr.splitlines() if '"slow"' in line and "timeouts.startup" in line]
    assert [line for line in done.stderr.splitlines() if '"broken"' in line and "no licence" in line]
