"""Installs what the demo, the tests and the benchmarks need, into a cache folder.

Only the standard library is imported at the top: `enter_venv` runs before anything is installed.
"""

import asyncio
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("BRIDGE_DEV_CACHE") or Path.home() / ".cache/mcp-ollama-bridge-dev")
BIN = "Scripts" if os.name == "nt" else "bin"

MODEL = "smollm2:1.7b"
TINY_MODEL = "smollm2:135m"
REPOSITORIES = {
    MODEL: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    TINY_MODEL: "HuggingFaceTB/SmolLM2-135M-Instruct",
}
NPM_PACKAGES = (
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-memory@2026.8.31",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/inspector@2.19.0",
)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run([str(part) for part in command], check=True, env=env, stdout=sys.stderr)


def once(folder: Path, recipe: object, build: Callable[[], object]) -> Path:
    """Run `build` unless `folder` was already built from the same recipe."""
    stamp = folder / ".recipe"
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        say(f"Setting up {folder} ...")
        folder.mkdir(parents=True, exist_ok=True)
        build()
        stamp.write_text(digest)
    return folder


def python_env(folder: Path, *requirements: str | Path, recipe: object = None) -> Path:
    """A virtual environment with these requirements; returns its folder of programs."""

    def build() -> None:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        run(folder / BIN / "python", "-m", "pip", "install", "--quiet", *requirements)

    return once(folder, (requirements, recipe), build) / BIN


def enter_venv(extra: str) -> None:
    """Install the project into `.venv` and restart the calling script inside it."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this file runs before the version is enforced
        sys.exit("Python 3.11 or later is needed. Run this command again with a newer Python.")
    folder, pins = ROOT / ".venv", ROOT / "constraints.txt"
    if Path(sys.prefix).resolve() != folder.resolve():
        recipe = (ROOT / "pyproject.toml").read_bytes(), pins.read_bytes()
        python = python_env(folder, "-c", pins, "-e", f"{ROOT}[{extra}]", recipe=recipe) / "python"
        os.execv(python, [str(python), *sys.argv])


def conda(name: str, *specs: str) -> Path:
    """Programs from conda-forge, with no conda present; returns their folder."""
    import rattler

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
        await rattler.install(records, CACHE / name, show_progress=sys.stderr.isatty())

    return once(CACHE / name, specs, lambda: asyncio.run(install())) / "bin"


def node_path() -> str:
    """A PATH that starts with Node 22 and the official npm servers and test clients."""
    node, folder = conda("node", "nodejs 22.*"), CACHE / "npm"
    path = os.pathsep.join([str(folder / "node_modules/.bin"), str(node), os.environ["PATH"]])
    command = [node / "npm", "install", "--silent", "--prefix", folder, *NPM_PACKAGES]
    once(folder, NPM_PACKAGES, lambda: run(*command, env={**os.environ, "PATH": path}))
    return path


def official_servers(project: Path) -> dict[str, dict[str, object]]:
    """`mcpServers` entries for the official servers, working on `project`."""
    path = node_path()
    git = python_env(CACHE / "git", "mcp-server-git==2026.10.19")
    # This server crashes on mcp 2, so it has an environment of its own.
    sqlite = python_env(CACHE / "sqlite", "mcp-server-sqlite==2025.4.25", "mcp<2")

    def node(name: str, *args: str, **env: str) -> dict[str, object]:
        program = shutil.which(f"mcp-server-{name}", path=path)
        return {"command": program, "args": list(args), "env": {"PATH": path, **env}}

    return {
        "filesystem": node("filesystem", str(project)),
        "git": {"command": str(git / "mcp-server-git"), "args": []},
        "sqlite": {"command": str(sqlite / "mcp-server-sqlite"), "args": ["--db-path", str(project / "shop.db")]},
        "memory": node("memory", MEMORY_FILE_PATH=str(project / "memory.jsonl")),
        "everything": node("everything"),
    }


def everything_server() -> Path:
    """The conformance suite's fixture, which ships in the SDK's source distribution."""
    folder = CACHE / "sdk-source"

    def build() -> None:
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--no-binary=mcp",
            "-d",
            folder,
            "mcp==2.4.1",
        )
        shutil.unpack_archive(folder / "mcp-2.4.1.tar.gz", folder)

    return once(folder, "2.4.1", build) / "mcp-2.4.1/examples/servers/everything-server"


def service_tools() -> Path:
    """What the sandbox and the files in `deploy/` are tested with. Linux only."""
    return conda("services", "bubblewrap", "nginx", "prometheus", "kubernetes-client", "docker-compose")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def installed_models(url: str) -> list[str] | None:
    """The local models of the Ollama at `url`, or None when it does not answer."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url}/api/tags", timeout=5) as reply:
            return [model["name"] for model in json.load(reply)["models"] if not model.get("remote_host")]
    except OSError:
        return None


def ollama_program() -> Path:
    return conda("ollama", "ollama 0.24.* cpu*") / "ollama"


@contextmanager
def ollama_server(port: int | None = None) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """A private Ollama on a loopback port, with its models in the cache folder."""
    host = f"127.0.0.1:{port or free_port()}"
    env = {**os.environ, "OLLAMA_HOST": host, "OLLAMA_MODELS": str(CACHE / "models"), "OLLAMA_NO_CLOUD": "1"}
    program, log_path = ollama_program(), CACHE / "ollama.log"
    with log_path.open("ab") as log:
        process = subprocess.Popen([program, "serve"], env={**env, "OLLAMA_NOPRUNE": "1"}, stdout=log, stderr=log)
    try:
        while installed_models(f"http://{host}") is None:
            if process.poll() is not None:
                sys.exit(f"Ollama did not start; see {log_path}")
            time.sleep(0.1)
        yield f"http://{host}", process
    finally:
        process.terminate()
        process.wait()


def trained_tool_prompt() -> str:
    """The wording that SmolLM2 learnt tool calls with, from its model card. With any other it mostly refuses."""
    from huggingface_hub import hf_hub_download

    card = Path(hf_hub_download(REPOSITORIES[MODEL], "README.md")).read_text(encoding="utf-8")
    prompt = card.partition('system_prompt = Template("""')[2].partition('"""')[0]
    return prompt.replace("{{ tools }}", "{{ json .Tools }}")


def ensure_model(url: str, name: str) -> None:
    """Import SmolLM2 from Hugging Face as `name`, and as `name`-plain without tool support."""
    if f"{name}-plain" in (installed_models(url) or []):
        return
    from huggingface_hub import snapshot_download

    say(f"Downloading {REPOSITORIES[name]} and importing it as {name} ...")
    wanted, prompt = ["*.json", "model.safetensors", "merges.txt"], trained_tool_prompt()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        weights = snapshot_download(
            REPOSITORIES[name], allow_patterns=wanted, ignore_patterns=["*/*"], local_dir=Path(scratch, "weights")
        )
        for target, source, template, flags in (
            (name, weights, "tools", ["-q", "q4_K_M"]),
            (f"{name}-plain", name, "plain", []),
        ):
            text = (ROOT / f"scripts/smollm2-{template}.template").read_text().replace("TOOL_PROMPT", prompt)
            modelfile = Path(scratch, "Modelfile")
            modelfile.write_text(f'FROM {source}\nTEMPLATE """{text}"""\nPARAMETER stop <|im_end|>\n')
            run(ollama_program(), "create", target, "-f", modelfile, *flags, env={**os.environ, "OLLAMA_HOST": url})
