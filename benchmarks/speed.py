"""Every feature through every interface, at a usual size and ten times that: python -m benchmarks.speed [FEATURE...]

The model is scripted and instant, so the times are the bridge's own. Cells are median milliseconds, usual / tenfold.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import uvloop

from benchmarks.common import print_table
from benchmarks.proxy import timed
from benchmarks.wire import Http, Sse, Stdio
from tests.harness import Harness
from tests.scripted import ScriptedOllama, call, calls

INTERFACES = ("stdio", "SSE", "HTTP", "REST", "terminal")
REPEATS = 3


class Scene:
    """One bridge at one size. A feature takes the interface, and gives None if it has no part there."""

    def __init__(self, folder, scale):
        self.scale, self.ollama = scale, ScriptedOllama()
        self.ollama.models["big:latest"]["context"] = 131_072
        self.bridge = bridge = Harness(folder, self.ollama.url)
        bridge.settings |= {"agent": {"maxSteps": 500}, "ollama": {"options": {"num_ctx": 65_536}}}
        bridge.add("raw", {"resource": "0123456789", "times": scale * 10**5})
        for number in range(1, 5 * scale):  # with the first server's, 50 or 500 tools
            tools = [
                {"name": f"get_{n}", "description": f"Get record {n}.", "inputSchema": {}}
                for n in range(8 if scale == 1 else 10)
            ]
            bridge.add(f"s{number}", {"tools": tools, "resources": []})
        for number in range(5000 * scale):
            file = bridge.workspace / f"src/d{number // 100}/f{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"def function_{number}():\n    return {number}\n" * 20)
        lines = (f"12:00:{n % 60:02} INFO served item {n} in {n % 97} ms\n" for n in range(25_000 * scale))
        (bridge.workspace / "app.log").write_text("".join(lines) + "ERROR the gateway refused code 4711\n")
        subprocess.run("git init -q && git add .", shell=True, cwd=bridge.workspace, check=True)

    async def open(self):
        self.service = self.bridge.serve()
        port = int(self.bridge.url.rpartition(":")[2])
        stdio = await Stdio().open(self.bridge.command(), self.bridge.env)
        self.wires = {
            "stdio": stdio,
            "SSE": await Sse(port).open(),
            "HTTP": await Http(port).open(),
            "REST": Http(port),
        }
        for via in ("stdio", "HTTP"):
            await self.ask(via)

    async def close(self):
        for wire in self.wires.values():
            await wire.close()
        self.bridge.close()
        self.ollama.close()

    async def terminal(self, *arguments, stdin=""):
        done = await asyncio.to_thread(self.bridge.run, *arguments, stdin=stdin)
        assert done.returncode == 0, done.stdout + done.stderr

    async def ask(self, via, *turns, prompt="Go.", files=(), approve=False):
        self.ollama.script(*turns)
        if via == "terminal":
            flags = [*(f"--file={file}" for file in files), *["--allow-writes"] * approve]
            return await self.terminal("ask", prompt, *flags, stdin="y\n")

        async def send(route, tool, **arguments):
            wire = self.wires[via]
            return (
                await wire.post(f"/api/{route}", arguments)
                if via == "REST"
                else (await wire.call(tool, **arguments))["structuredContent"]
            )

        result = await send("ask", "ask_local_model", prompt=prompt, files=list(files), allow_writes=approve)
        if approve:
            result = await send(
                "approve",
                "approve_local_action",
                run_id=result["run_id"],
                action=result["pending"]["action"],
                approve=True,
            )
        assert result["status"] == "done" and all(step["ok"] for step in result["steps"]), result
        return None

    def mcp(self, via, method, **params):
        async def request():
            reply = await self.wires[via].request(method, params)
            assert not reply["result"].get("isError"), reply

        return request() if via in INTERFACES[:3] else None

    def features(self):
        size, turns = self.scale * 10**6, 20 * self.scale
        steps = [calls(call("raw__echo", text=str(number))) for number in range(turns)]

        def command(*arguments):
            return lambda via: self.terminal(*arguments) if via == "terminal" else None

        def doctor(via):
            self.ollama.script(calls(call("doctor__get_time", city="Oslo")))
            return command("doctor")(via)

        return {
            "Small call": lambda via: self.mcp(via, "tools/call", name="raw__echo", arguments={"text": "x"}),
            "Result, 1 / 10 MB": lambda via: self.mcp(via, "tools/call", name="raw__big", arguments={"size": size}),
            "Listing, 50 / 500 tools": lambda via: command("tools")(via) or self.mcp(via, "tools/list"),
            "Resource list": lambda via: self.mcp(via, "resources/list"),
            "Resource, 1 / 10 MB": lambda via: self.mcp(via, "resources/read", uri="test://note"),
            "Ask, no tool call": self.ask,
            "Ask, 20 / 200 turns": lambda via: self.ask(via, *steps),
            "`files`, 1 / 10 MB": lambda via: self.ask(
                via, prompt="Which code did the gateway refuse?", files=["app.log"]
            ),
            "Search, 5,000 / 50,000 files": lambda via: self.ask(
                via, calls(call("workspace__search_text", text="function_4321("))
            ),
            "Find, 5,000 / 50,000 files": lambda via: self.ask(
                via, calls(call("workspace__find_files", glob="f4321.py"))
            ),
            "Approval": lambda via: self.ask(via, calls(call("raw__write", text="x")), approve=True),
            "`config`": command("config"),
            "`doctor`": doctor,
            "`install`": command("install", "cursor"),
            "`eval`, two tasks": command("eval", "--only", "no-tool/*"),
            "`--help`": command("--help"),
        }

    async def measure(self, feature, via):
        times = []
        for _ in range(1 if via == "terminal" else REPEATS):
            if (work := feature(via)) is None:
                return None
            times.append((await timed(work))[0])
        return median(times)

    async def per_step(self, feature):
        """Processor time of the bridge's own process, so without the scripted model and the tool."""
        times = []
        for via in INTERFACES[:4]:
            process = psutil.Process((self.wires[via].process if via == "stdio" else self.service).pid)
            before, runs = sum(process.cpu_times()[:2]), 20 // self.scale
            await _in_turn([feature] * runs, via)
            times.append((sum(process.cpu_times()[:2]) - before) * 1000 / (runs * 20 * self.scale))
        return [*times, None]

    async def login(self):
        self.bridge.add_oauth_server()
        with self.bridge.browser():
            return [None] * 4 + [(await timed(self.terminal("login", "club")))[0]]

    async def start_up(self):
        ms, wire = await timed(Stdio().open(self.bridge.command(), self.bridge.env))
        await wire.close()
        http, _ = await timed(asyncio.to_thread(self.bridge.serve))
        return [ms, http, http, http, None]

    async def stall(self, features):
        """The slowest small call of one client while another does the heaviest things."""
        heavy = [features[name] for name in features if "MB" in name or "files" in name]
        work, slowest = asyncio.create_task(_in_turn(heavy, "SSE")), 0
        while not work.done():
            slowest = max(slowest, (await timed(features["Small call"]("HTTP")))[0])
            await asyncio.sleep(0.002)
        return [None, None, slowest, None, None]


async def _in_turn(features, via):
    for feature in features:
        await feature(via)


async def main(wanted):
    table = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(Path(folder), scale)
            await scene.open()
            try:
                features = scene.features()
                for name, feature in features.items():
                    if not wanted or any(word in name for word in wanted):
                        table.setdefault(name, []).append([await scene.measure(feature, via) for via in INTERFACES])
                steps = await scene.per_step(features["Ask, 20 / 200 turns"])
                table.setdefault("The bridge's own time a step, 20 / 200 turns", []).append(steps)
                table.setdefault("Slowest small call beside heavy work", []).append(await scene.stall(features))
                table.setdefault("Start-up, 5 / 50 servers", []).append(await scene.start_up())
                table.setdefault("`login`", []).append(await scene.login())
            finally:
                await scene.close()

    def cell(*pair):
        return "" if pair[0] is None else " / ".join(f"{ms:.{1 if ms < 10 else 0}f}" for ms in pair)

    print_table(["Feature", *INTERFACES], [(name, *map(cell, *sizes)) for name, sizes in table.items()])


if __name__ == "__main__":
    began = time.monotonic()
    uvloop.run(main(sys.argv[1:]))
    print(f"\nMeasured in {time.monotonic() - began:.0f} s.")
