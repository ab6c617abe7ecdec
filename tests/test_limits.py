"""Input past a documented limit is refused, by a bridge whose memory and processor time are capped."""

import json
import subprocess
import sys

import httpx
import pytest

from tests.harness import ask, text
from tests.scripted import call, calls, results

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
CAPS = ["prlimit", f"--data={2**30}", "--cpu=30"]
MB = 2**20


@pytest.fixture
def capped(bridge, monkeypatch):
    command = bridge.command
    monkeypatch.setattr(bridge, "command", lambda *arguments: [*CAPS, *command(*arguments)])
    return bridge


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"items": value}
    return value


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def test_requests_past_the_default_limits(capped):
    sparse(capped.workspace / "huge.log", 8 * 1024 * MB)
    for number in range(201):
        (capped.workspace / f"{number}.txt").write_text("x")
    for number in range(3):
        (capped.workspace / f"{number}.part").write_bytes((b"x" * 999 + b"\n") * 45_000)
    capped.serve()
    refusals = {
        "1000000 characters": {"prompt": "x" * 1_000_001},
        "context": {"prompt": "word " * 199_000},
        "nest": {"prompt": "x", "output_schema": nested(65)},
        "over 64 MB": {"prompt": "x", "files": ["huge.log"]},
        "the limit is 200": {"prompt": "x", "files": ["*.txt"]},
        "over 128 MB": {"prompt": "x", "files": ["*.part"]},
        "1000 items": {"prompt": "x", "files": ["README.md"] * 1001},
    }
    with httpx.Client(base_url=capped.url, timeout=120) as client:
        for cause, body in refusals.items():
            assert cause in client.post("/api/ask", json=body).text
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        for route in ("/api/ask", "/mcp"):
            assert client.post(route, content=iter([b" " * MB] * 33), headers=headers).status_code == 413
            assert client.post(route, content=b"[" * (30 * MB), headers=headers).status_code == 400
        assert client.post("/api/ask", json={"prompt": "x"}).json()["status"] == "done"


@pytest.mark.anyio
async def test_calls_and_results_past_the_limits(capped, ollama):
    capped.add()
    for number in range(2001):
        (capped.workspace / f"{number}.txt").write_text("needle")
    async with capped.connect() as client:
        assert "nest" in text(await client.call_tool("raw__result", {"result": nested(65)}))
        assert "over 128 MB" in text(await client.call_tool("raw__big", {"size": 129 * MB}))
        assert capped.ran() == [("big", {"size": 129 * MB})]

        ollama.script(calls(*(call("raw__echo", text=str(number)) for number in range(5000))))
        assert len((await ask(client))["steps"]) == 32
        assert "first 32 calls" in results(ollama.requests[-1])[-1]

        ollama.script(calls(call("workspace__search_text", text="needle")))
        await ask(client)
        assert "there are more" in results(ollama.requests[-1])[-1]


def test_an_endless_line_on_stdio_ends_the_connection(capped):
    process = capped.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    with pytest.raises(BrokenPipeError):
        any(not process.stdin.write(b"x" * MB) for _ in range(4096))
    assert "over 128 MB" in json.loads(process.stdout.readline())["error"]["message"]


def test_configuration_past_the_limits(capped):
    sparse(capped.folder / "huge.json", 8 * 1024 * MB)
    (capped.folder / "deep.json").write_text("[" * 100_000)
    aliases = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12))
    (capped.folder / "wide.yaml").write_text("a0: &a0 [x]\n" + "".join(aliases))
    for name, cause in {"huge.json": "over 32 MB", "deep.json": "too deeply", "wide.yaml": "200,000 values"}.items():
        done = capped.run("--config", str(capped.folder / name), "config")
        assert done.returncode
        assert cause in done.stderr
