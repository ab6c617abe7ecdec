"""What the benchmarks share: the Ollama they use and the result files they keep."""

import json
import os
import platform
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))
import toolchain

RESULTS = Path(__file__).parent / "results"
MACHINE = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
OPTIONS = {"temperature": 0, "num_ctx": 8192}
TASK_CAP_SECONDS = 300
COMPARED = (
    "lookup/first-line",
    "lookup/json-value",
    "lookup/folder",
    "steps/follow-pointer",
    "edit/constant",
    "sql/count",
    "git/modified",
    "git/last-message",
    "large/error",
    "no-tool/capital",
    "unanswerable/no-key",
    "chinese/json-value",
)


@contextmanager
def ollama():
    """The URL of an Ollama that has the test model: `BENCHMARK_OLLAMA`, else a private one."""
    if url := os.environ.get("BENCHMARK_OLLAMA"):
        yield url
        return
    with toolchain.ollama_server() as (url, _):
        toolchain.ensure_model(url, toolchain.MODEL)
        yield url


def unload(url):
    httpx.post(f"{url}/api/chat", json={"model": toolchain.MODEL, "messages": [], "keep_alive": 0}, timeout=600)
    while httpx.get(f"{url}/api/ps").json()["models"]:
        time.sleep(0.2)


def task_servers(project):
    """The official filesystem, git and sqlite servers: 32 tools."""
    servers = toolchain.official_servers(project)
    return {name: servers[name] for name in ("filesystem", "git", "sqlite")}


def load(name):
    path = RESULTS / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def save(name, rows):
    (RESULTS / f"{name}.jsonl").write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
