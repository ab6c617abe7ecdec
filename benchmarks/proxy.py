"""The bridge as a proxy, beside its peers, on a trivial stdio server: python -m benchmarks.proxy

All contenders are up at once and take turns in short rounds, so that they share the machine's moods.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil
import uvloop

from benchmarks.common import print_table, toolchain
from benchmarks.wire import Http, ModernHttp, Sse, Stdio
from tests.harness import Harness, answers, raw, wait_until

PEERS = Path(__file__).parent / "peers"
ROUNDS, SMALL_CALLS, CALLERS = 7, 150, 32


async def timed(work):
    began = time.perf_counter()
    result = await work
    return (time.perf_counter() - began) * 1000, result


async def contenders(bridge):
    fastmcp = toolchain.python_env(toolchain.CACHE / "fastmcp", "fastmcp==4.2.12") / "python"
    mcp_proxy = toolchain.python_env(toolchain.CACHE / "mcp-proxy", "mcp-proxy==0.13.0") / "mcp-proxy"
    server, env = [raw()["command"], *raw()["args"]], bridge.env | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    bridge.settings["mcpServers"] = {"raw": raw() | {"prefix": ""}}
    bridge.serve()
    ours, fast, other = int(bridge.url.rpartition(":")[2]), toolchain.free_port(), toolchain.free_port()
    for port, command in (
        (fast, [fastmcp, PEERS / "run_fastmcp.py", str(fast)]),
        (other, [mcp_proxy, "--host", "127.0.0.1", "--port", str(other), "--"]),
    ):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        bridge.processes.append(subprocess.Popen([*command, *server], env=env, **quiet))
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/"), 60)  # noqa: B023
    return {
        ("stdio", "no proxy"): await Stdio().open(server),
        ("stdio", "this bridge"): await Stdio().open(bridge.command(), env),
        ("stdio", "FastMCP 4.2.12"): await Stdio().open([fastmcp, PEERS / "run_fastmcp.py", "stdio", *server], env),
        ("HTTP", "this bridge"): await Http(ours).open(),
        ("HTTP", "this bridge, modern era"): await ModernHttp(ours).open(),
        ("HTTP", "mcp-proxy 0.13.0"): await Http(other).open(),
        ("HTTP", "FastMCP 4.2.12"): await Http(fast).open(),
        ("SSE", "this bridge"): await Sse(ours).open(),
        ("SSE", "mcp-proxy 0.13.0"): await Sse(other).open(),
    }


async def echoes(wire, count):
    times = []
    for number in range(count):
        ms, result = await timed(wire.call("echo", text=str(number)))
        assert result["content"][0]["text"] == str(number), result
        times.append(ms)
    return times


async def calls(bridge):
    wires, small, large, rate = await contenders(bridge), defaultdict(list), defaultdict(list), defaultdict(list)
    for wire in wires.values():
        await wire.request("tools/list")
        await echoes(wire, 50)
    for _ in range(ROUNDS):
        for name, wire in wires.items():
            small[name] += await echoes(wire, SMALL_CALLS)
            ms, _ = await timed(asyncio.gather(*(echoes(wire, 10) for _ in range(CALLERS))))
            rate[name].append(CALLERS * 10 / ms * 1000)
            ms, result = await timed(wire.call("big", size=10**7))
            assert len(result["content"][0]["text"]) == 10**7
            large[name].append(ms)
    rows = [(*n, f"{median(small[n]):.2f}", f"{median(large[n]):.0f}", f"{median(rate[n]):.0f}") for n in wires]
    print_table(["Transport", "Proxy", "Small call, ms", "10 MB result, ms", "Calls a second, 32 callers"], rows)
    for wire in wires.values():
        await wire.close()


async def starts(bridge):
    bridge.settings["mcpServers"] = {f"slow{number}": raw(delay=600) for number in range(3)}
    commands = {
        "bare SDK server": [sys.executable, PEERS / "bare_server.py"],
        "this bridge, three servers that hang": bridge.command(),
    }
    times, memory = defaultdict(list), {}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            ms, wire = await timed(Stdio().open(command, bridge.env))
            times[name].append(ms)
            memory[name] = psutil.Process(wire.process.pid).memory_info().rss / 10**6
            await wire.close()
    print_table(
        ["Server", "Handshake, ms", "Memory, MB"],
        [(n, f"{median(times[n]):.0f}", f"{memory[n]:.0f}") for n in commands],
    )


if __name__ == "__main__":
    for part in (calls, starts):
        with tempfile.TemporaryDirectory() as folder:
            harness = Harness(Path(folder), "http://127.0.0.1:1")
            try:
                uvloop.run(part(harness))
            finally:
                harness.close()
        print()
