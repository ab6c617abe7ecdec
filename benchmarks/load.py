"""100 clients and mixed calls on loopback, with seeded faults if asked: python -m benchmarks.load [CALLS [FAULTS]]

Bounded by the count of calls and by 20 minutes. Exits 1 if a reply is lost or crossed, a write runs twice, memory
grows by 10%, or a descriptor, task or process is left over.
"""

import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import uvloop

from benchmarks.common import print_table
from benchmarks.wire import Http, ModernHttp, Sse
from tests.harness import Harness
from tests.scripted import ScriptedOllama, call, calls, results

CLIENTS, SERVERS, PATIENCE, LONGEST = 100, ("a", "b", "c"), 120, 1200
FAULTS = (
    "server killed",
    "server hung",
    "server nonsense",
    "Ollama restarted",
    "Ollama stalled",
    "Ollama cut off",
    "client gone",
)


def model(request):
    """Writes the prompt's token through a tool and then repeats it, in either strategy."""
    token = re.search(r"token-\d+", str(request["messages"]))[0]
    if "format" in request:
        return json.dumps("none")
    return calls(call("a__write", text=token)) if "tools" in request and not results(request) else token


class Load:
    def __init__(self, folder):
        self.ollama, self.random = ScriptedOllama(), random.Random(0)
        self.ollama.otherwise = model
        self.bridge = bridge = Harness(folder, self.ollama.url)
        bridge.settings |= {
            "timeouts": {"ollamaCompletion": 2000},
            "ollama": {"parallel": 8},
            "agent": {"maxQueue": CLIENTS},
        }
        bridge.settings["http"] = {"requestsPerMinute": 10**6}
        for name in SERVERS:
            bridge.add(name, timeout=1, autoApprove=["write"])
        self.process = psutil.Process(bridge.serve().pid)
        self.port, self.children = int(bridge.url.rpartition(":")[2]), set()
        self.counts, self.number, self.wires = Counter(), 0, []

    async def one_call(self, wire, token):
        """The reply's text, whether it is an error, and what a right reply holds."""
        kind, server = self.random.random(), self.random.choice(SERVERS)
        if kind < 0.03:
            reply = await wire.request(
                "tools/call", {"name": "ask_local_model", "arguments": {"prompt": token, "allow_writes": True}}
            )
        elif kind < 0.9:
            tool = "write" if kind < 0.13 else "echo"
            reply = await wire.request("tools/call", {"name": f"{server}__{tool}", "arguments": {"text": token}})
        elif kind < 0.95:
            reply = await wire.request("resources/read", {"uri": f"item://{token}"})
        elif kind < 0.99:
            reply = await wire.request("prompts/get", {"name": f"{server}__greet", "arguments": {"path": token}})
        else:
            return "right" if len((await wire.request("tools/list"))["result"]["tools"]) > 50 else "crossed"
        text = json.dumps(reply)
        if set(re.findall(r"token-\d+", text)) - {token}:
            return "crossed"
        if "error" in reply or reply["result"].get("isError") or '"incomplete"' in text:
            return (
                "clear error"
                if re.search("server|Ollama|cut off", text) and "Internal" not in text
                else f"unclear: {text}"
            )
        return "right" if token in text else "crossed"

    async def client(self, index, until):
        while self.number < until:
            wire = await (Http, ModernHttp, Sse)[index % 3](self.port).open()
            work = asyncio.create_task(self.calls_on(wire, until))
            self.wires.append((wire, work))
            await asyncio.wait([work])
            self.wires.remove((wire, work))
            if work.cancelled():
                self.counts["given up by a vanishing client"] += 1
            else:
                work.result()
                await wire.close()

    async def calls_on(self, wire, until):
        while self.number < until:
            self.number += 1
            try:
                outcome = await asyncio.wait_for(self.one_call(wire, f"token-{self.number}"), PATIENCE)
            except TimeoutError:
                outcome = "lost"
            self.counts[outcome] += 1

    async def inject(self, fault):
        children = self.process.children()
        self.children.update(children)
        if fault in ("server killed", "server hung") and children:
            with suppress(psutil.Error):
                getattr(self.random.choice(children), "kill" if fault == "server killed" else "suspend")()
        elif fault == "server nonsense":
            wire = ModernHttp(self.port)
            await wire.call(f"{self.random.choice(SERVERS)}__babble")
            wire.vanish()
        elif fault == "Ollama restarted":
            await asyncio.to_thread(self.ollama.close)
            self.ollama = ScriptedOllama(self.ollama.port)
            self.ollama.otherwise = model
        elif fault.startswith("Ollama"):
            self.ollama.turns.append({"seconds": 5} if "stalled" in fault else {"content": "tok", "drop": True})
        elif self.wires:
            wire, work = self.random.choice(self.wires)
            work.cancel()
            wire.vanish()

    async def phase(self, count, faults):
        start = self.number
        clients = asyncio.gather(*(self.client(index, start + count) for index in range(CLIENTS)))
        for number in range(faults):
            while self.number < start + count * 0.95 * number / faults and not clients.done():
                await asyncio.sleep(0.01)
            await self.inject(FAULTS[number % len(FAULTS)])
        await clients
        probe = ModernHttp(self.port)
        for name in SERVERS:  # each server must be back
            for _ in range(10):
                if not (await probe.call(f"{name}__pid")).get("isError"):
                    break
        probe.vanish()
        await asyncio.sleep(3)
        tasks = float(re.search(r"^bridge_tasks (.*)", httpx.get(f"{self.bridge.url}/metrics").text, re.MULTILINE)[1])
        return self.process.memory_info().rss / 10**6, self.process.num_fds(), int(tasks)


async def main(count=100_000, faults=0):
    with tempfile.TemporaryDirectory() as folder:
        load = Load(Path(folder))
        try:
            async with asyncio.timeout(LONGEST):
                before = await load.phase(count // 10, 0)
                load.counts.clear()
                began = time.monotonic()
                after = await load.phase(count, faults)
            seconds = time.monotonic() - began
            load.children.update(load.process.children())
        finally:
            load.bridge.close()
        writes = Counter(arguments["text"] for _, arguments in load.bridge.ran("write"))
        crashes = load.bridge.log.read_text().count("Traceback")
        print(*[line for line in load.bridge.log.read_text().splitlines() if "Traceback" in line][:3], sep="\n")
    twice, left = sum(n > 1 for n in writes.values()), sum(child.is_running() for child in load.children)
    rows = [("Calls, faults, seconds", f"{count:,}, {faults}, {seconds:.0f}")]
    rows += [
        (f"Replies: {name}", f"{load.counts[name]:,}") for name in dict.fromkeys([*load.counts, "lost", "crossed"])
    ]
    rows += [
        ("Writes that ran, and ran twice", f"{len(writes):,}, {twice}"),
        ("Processes left", left),
        ("Tracebacks", crashes),
    ]
    rows += [
        (name, f"{a:.0f} → {b:.0f}")
        for name, a, b in zip(("Memory, MB", "Descriptors", "Tasks"), before, after, strict=True)
    ]
    print_table(["Measure", "Value"], rows)
    allowed = {"right", *(["clear error", "given up by a vanishing client"] if faults else [])}
    # A legacy HTTP session whose client vanished is kept until it expires, with its tasks.
    leaked = (
        after[0] > 1.1 * before[0]
        or after[1] > before[1] + 8
        or after[2] > before[2] + 5 * load.counts["given up by a vanishing client"]
    )
    return int(bool(twice or left or crashes or leaked or (+load.counts).keys() - allowed))


if __name__ == "__main__":
    sys.exit(uvloop.run(main(*map(int, sys.argv[1:]))))
