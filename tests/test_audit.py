"""The audit log under crashes and company."""

import json
import subprocess
import sys

import anyio
import psutil
import pytest

from mcp_ollama_bridge.telemetry.audit import AuditLog
from tests.harness import eventually, text

WRITER = """
import sys
from pathlib import Path
from mcp_ollama_bridge.telemetry.audit import AuditLog
log = AuditLog(Path(sys.argv[1]), 50_000, 99)
for number in range(300):
    log.record("call", who=sys.argv[2], number=number, text="x" * 1000)
"""


@pytest.mark.anyio
async def test_the_log_is_whole_after_kill_9_and_has_every_write_that_ran(bridge):
    bridge.add()
    bridge.settings["audit"] = {"path": "audit.jsonl"}
    async with bridge.connect() as client, anyio.create_task_group() as tasks:
        server = psutil.Process(int(text(await client.call_tool("raw__pid"))))

        async def write(worker):
            for number in range(10_000):
                await client.call_tool("raw__write", {"text": f"{worker}-{number}"})

        for worker in range(8):
            tasks.start_soon(write, worker)
        await eventually(lambda: bridge.journal.stat().st_size > 5000)
        server.parent().kill()
        tasks.cancel_scope.cancel()
    records = [json.loads(line) for line in (bridge.folder / "audit.jsonl").read_text().splitlines()]
    recorded = {record["arguments"].get("text") for record in records if record["event"] == "call"}
    assert {arguments["text"] for _, arguments in bridge.ran("write")} <= recorded


@pytest.mark.anyio
async def test_a_call_that_cannot_be_recorded_does_not_run(bridge):
    bridge.add()
    bridge.settings["audit"] = {"path": "logs/audit.jsonl"}
    async with bridge.connect() as client:
        (bridge.folder / "logs").rename(bridge.folder / "moved")
        assert "audit log" in text(await client.call_tool("raw__write", {"text": "x"}))
    assert bridge.ran() == []


def test_several_writers_lose_nothing_across_rotation(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "a.jsonl", name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    files = list(tmp_path.glob("a.jsonl*"))
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert len({(record["who"], record["number"]) for record in records}) == len(records) == 900
    assert len(files) > 10
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_a_torn_line_does_not_spoil_the_next(tmp_path):
    (tmp_path / "a").write_text('{"torn": ')
    AuditLog(tmp_path / "a", 10**6, 1).record("call", apiKey="k", url="https://me:pw@host.example", text="Bearer abc")
    record = json.loads((tmp_path / "a").read_text().splitlines()[1])
    assert (record["apiKey"], record["url"], record["text"]) == ("***", "https://***@host.example", "Bearer ***")
