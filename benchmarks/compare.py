"""The 12 compared tasks, on this bridge and its peers: python -m benchmarks.compare CONTENDER...

Each contender is started once, with the model unloaded; the first task's time includes that start.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.common import (
    COMPARED,
    MACHINE,
    OPTIONS,
    TASK_CAP_SECONDS,
    load,
    ollama,
    save,
    task_servers,
    toolchain,
    unload,
)
from mcp_ollama_bridge.evaluation.project import Project
from mcp_ollama_bridge.evaluation.tasks import tasks

HERE = Path(__file__).parent


@contextmanager
def serving(command, health):
    """Run an HTTP contender until the block ends."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    httpx.get(health)
                    break
                except httpx.TransportError:
                    time.sleep(0.05)
            yield
        finally:
            process.terminate()


def with_path(task, project):
    return f"The project is in {project}, which is also its git repository.\n{task.prompt}"


def install_forge():
    programs = toolchain.conda("forge", "python 3.12.*", "pip")  # forge needs Python 3.12
    toolchain.run(programs / "python", "-m", "pip", "install", "--quiet", "forge-guardrails==0.10.0", "mcp<2")
    return programs / "python"


@contextmanager
def forge(program, config, url, project):
    command = [program, HERE / "peers/run_forge.py", config, url, toolchain.MODEL, str(TASK_CAP_SECONDS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(task):
            print(json.dumps(with_path(task, project)), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def install_peer_bridge():
    return (
        toolchain.python_env(toolchain.CACHE / "ollama-mcp-bridge", "ollama-mcp-bridge==0.12.2") / "ollama-mcp-bridge"
    )


@contextmanager
def peer_bridge(program, config, url, project):
    port = toolchain.free_port()

    def ask(task):
        messages = [{"role": "user", "content": with_path(task, project)}]
        body = {"model": toolchain.MODEL, "messages": messages, "stream": False, "options": OPTIONS}
        try:
            reply = httpx.post(f"http://127.0.0.1:{port}/api/chat", json=body, timeout=TASK_CAP_SECONDS)
            return {"status": "done", "answer": reply.raise_for_status().json()["message"]["content"]}
        except httpx.HTTPError as error:
            return {"status": type(error).__name__, "answer": ""}

    flags = ["--config", config, "--host", "127.0.0.1", "--port", str(port), "--ollama-url", url]
    with serving([program, *flags, "--max-tool-rounds", "12"], f"http://127.0.0.1:{port}/health"):
        yield ask


@contextmanager
def this_bridge(program, config, url, project):
    port = toolchain.free_port()
    settings = json.loads((HERE / "bridge.json").read_text())
    for name, entry in json.loads(config.read_text())["mcpServers"].items():
        settings["mcpServers"][name] |= entry
    config.write_text(json.dumps(settings))

    def ask(task):
        body = {"prompt": task.prompt, "allow_writes": bool(task.may_change)}
        result = httpx.post(f"http://127.0.0.1:{port}/api/ask", json=body, timeout=TASK_CAP_SECONDS + 10).json()
        return {"status": result["status"], "answer": result.get("answer", "")}

    flags = ["--config", config, "--workspace", project, "--ollama-url", url, "--model", toolchain.MODEL]
    command = [program, "-m", "mcp_ollama_bridge", "serve", "--transport", "http", "--port", str(port), *flags]
    with serving(command, f"http://127.0.0.1:{port}/healthz"):
        yield ask


CONTENDERS = {
    "mcp-ollama-bridge": (lambda: sys.executable, this_bridge),
    "ollama-mcp-bridge": (install_peer_bridge, peer_bridge),
    "forge-guardrails": (install_forge, forge),
}


def compare(name, url, scratch):
    install, start = CONTENDERS[name]
    root, config, program = scratch / "shop", scratch / "servers.json", install()
    project = Project(root, seed=0)
    config.write_text(json.dumps({"mcpServers": task_servers(root)}))
    unload(url)
    done = load(f"compare-{name}")
    rows, began = done if len(done) < len(COMPARED) else [], time.monotonic()  # an interrupted run carries on
    with start(program, config, url, root) as ask:
        for kind in COMPARED[len(rows) :]:
            task = next(task for task in tasks(project) if task.kind == kind)
            before = project.snapshot()
            reply = ask(task)
            seconds = round(time.monotonic() - began, 1)
            right = task.passed(reply["answer"], before, project.snapshot())
            answer = reply["answer"].replace(str(root), "PROJECT")[:200]
            rows.append({"kind": kind, "right": right, "seconds": seconds, **reply, "answer": answer, "on": MACHINE})
            print(name, rows[-1], flush=True)
            save(f"compare-{name}", rows)
            for child in root.iterdir():  # the folder itself stays, since the servers hold it
                shutil.rmtree(child) if child.is_dir() else child.unlink()
            project, began = Project(root, seed=0), time.monotonic()


if __name__ == "__main__":
    with ollama() as address:
        for contender in sys.argv[1:] or CONTENDERS:
            with tempfile.TemporaryDirectory() as folder:
                compare(contender, address, Path(folder))
