from contextlib import asynccontextmanager

import pytest
import toolchain

from mcp_ollama_bridge.bridge import open_bridge
from mcp_ollama_bridge.config.load import load
from mcp_ollama_bridge.runs.request import Ask
from tests.harness import WIRES, Harness
from tests.scripted import ScriptedOllama


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def ollama():
    scripted = ScriptedOllama()
    yield scripted
    scripted.close()


@pytest.fixture
def bridge(tmp_path, ollama):
    harness = Harness(tmp_path, ollama.url)
    yield harness
    harness.close()
    assert "Traceback" not in (harness.log.read_text() if harness.log.exists() else "")


@pytest.fixture(params=WIRES, ids="-".join)
def wire(request):
    return request.param


@pytest.fixture
def isolated(bridge, monkeypatch):
    """The harness's home and Ollama, for code that runs in the test's own process."""
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "OLLAMA_HOST", "OLLAMA_MODEL", "LOG_LEVEL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in bridge.env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def opened(bridge, isolated):
    """Opens the harness's bridge in this process, for behaviour that no transport has a part in."""

    @asynccontextmanager
    async def open_it():
        bridge.command()
        async with open_bridge(load(bridge.folder / "config.json")) as core:
            core.use_workspace(bridge.workspace)

            async def ask(prompt="Do it.", decide="deny", **arguments):
                run = core.runs.start(Ask.parse({"prompt": prompt, **arguments}), "tester")
                while not run.ended:
                    await run.paused(None)
                    if run.pending:
                        core.asked.append(run.pending.tool)
                        run.decide(run.pending.action, decide() if callable(decide) else decide)
                return run.result()

            core.ask, core.asked = ask, []
            yield core

    return open_it


@pytest.fixture
def agent(opened):
    async def ask_once(*args, **arguments):
        async with opened() as core:
            return await core.ask(*args, **arguments)

    return ask_once


@pytest.fixture(scope="session")
def real_ollama():
    with toolchain.ollama_server() as (url, _):
        toolchain.ensure_model(url, toolchain.TINY_MODEL)
        yield url
