"""Starts real bridge processes and connects real clients to them."""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
import httpx
import httpx2
import toolchain
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

COMMAND = [sys.executable, "-m", "mcp_ollama_bridge"]
WIRES = [(transport, era) for transport in ("stdio", "sse", "http") for era in ("legacy", "modern")]
MODES = {"legacy": "legacy", "modern": "auto"}


def raw(**options):
    return {
        "command": sys.executable,
        "args": ["-S", str(Path(__file__).with_name("raw_server.py")), json.dumps(options)],
    }


def text(result):
    return "".join(block.text for block in result.content if block.type == "text")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


async def eventually(condition, seconds=30):
    with anyio.fail_after(seconds):
        while not condition():
            await anyio.sleep(0.02)


def answers(url):
    try:
        return httpx.get(url, timeout=2)
    except httpx.TransportError:
        return None


class Harness:
    """A home, a workspace and a configuration of its own, so that nothing of the developer's is touched."""

    def __init__(self, folder, ollama_url):
        self.folder, self.processes = folder, []
        self.home, self.workspace, self.log = folder / "home", folder / "project", folder / "stderr.log"
        self.home.mkdir()
        self.workspace.mkdir()
        (self.workspace / "README.md").write_text("# Falcon\n\nA demo.\n")
        self.journal = folder / "journal"
        passed_on = {key: value for key, value in os.environ.items() if key in ("PATH", "SSL_CERT_FILE", "LANG")}
        self.env = passed_on | {"HOME": str(self.home), "OLLAMA_BASE_URL": ollama_url}
        self.settings = {"workspace": str(self.workspace), "mcpServers": {}}

    def add(self, name="raw", options=None, **settings):
        self.settings["mcpServers"][name] = raw(journal=str(self.journal), **(options or {})) | settings

    def add_oauth_server(self):
        port, program = toolchain.free_port(), Path(__file__).with_name("oauth_server.py")
        self.processes.append(subprocess.Popen([sys.executable, program, str(port)]))
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/"), 60)
        self.settings["mcpServers"]["club"] = {"url": f"http://127.0.0.1:{port}/mcp"}

    @contextmanager
    def browser(self):
        """One that opens the address it is given, as a user who agrees at once."""
        program = self.folder / "browser"
        program.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n")
        program.chmod(0o755)
        self.env["BROWSER"] = f"{program} %s &"
        yield
        del self.env["BROWSER"]

    def ran(self, *names):
        """The calls that reached the raw servers."""
        entries = map(json.loads, self.journal.read_text().splitlines() if self.journal.exists() else [])
        return [tuple(entry) for entry in entries if not names or entry[0] in names]

    def command(self, *arguments):
        (self.folder / "config.json").write_text(json.dumps(self.settings))
        return [*COMMAND, "--config", str(self.folder / "config.json"), *arguments]

    def run(self, *arguments, stdin=""):
        command = self.command(*arguments)
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=self.env, cwd=self.workspace)

    def start(self, *arguments, **options):
        with self.log.open("ab") as log:
            process = subprocess.Popen(self.command(*arguments), **{"env": self.env, "stderr": log, **options})
        self.processes.append(process)
        return process

    def serve(self):
        port = toolchain.free_port()
        process = self.start("serve", "--transport", "http", "--port", str(port))
        self.url = f"http://127.0.0.1:{port}"
        wait_until(lambda: answers(f"{self.url}/healthz") or process.poll() is not None, 60)
        assert process.poll() is None, self.log.read_text()
        return process

    @asynccontextmanager
    async def connect(self, transport="stdio", era="legacy", *, key=None, cwd=None, url=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if transport != "stdio" and not hasattr(self, "url"):
            self.serve()
        async with httpx2.AsyncClient(headers=headers, timeout=300) as http:
            with self.log.open("a") as log:
                if transport == "stdio":
                    program, *arguments = self.command()
                    wire = stdio_client(
                        StdioServerParameters(command=program, args=arguments, env=self.env, cwd=cwd), log
                    )
                elif transport == "sse":
                    wire = sse_client(f"{url or self.url}/sse", headers, max_sse_event_size=None)
                else:
                    wire = streamable_http_client(f"{url or self.url}/mcp", http_client=http, max_sse_event_size=None)
                async with Client(wire, mode=MODES[era], cache=None, **options) as client:
                    assert (client.protocol_version >= "2026") == (era == "modern")
                    yield client

    def close(self):
        for process in self.processes:
            while process.poll() is None:  # the second signal cuts the draining short
                process.terminate()
                time.sleep(0.1)
            for stream in (process.stdin, process.stdout):
                if stream:
                    stream.close()


async def ask(client, prompt="Do it.", **arguments):
    return (await client.call_tool("ask_local_model", {"prompt": prompt, **arguments})).structured_content
