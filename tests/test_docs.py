"""The docs' examples and the shipped ones work, and the generated reference is current."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import reference
import toolchain
from mcp import Client, StdioServerParameters
from toolchain import ROOT

from mcp_ollama_bridge.config.files import parse_json
from mcp_ollama_bridge.config.load import load
from tests.harness import COMMAND, ask
from tests.scripted import call, calls, results

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def test_the_generated_files_are_current():
    for path, text in reference.files().items():
        assert (ROOT / path).read_text() == text, "run scripts/reference.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_configurations_load_and_fit_the_schema(isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("ADA_KEY", "a")
    monkeypatch.setenv("CI_KEY", "b")
    for block in blocks("jsonc"):
        jsonschema.validate(parse_json(block), json.loads((ROOT / "docs/config.schema.json").read_text()))
        (tmp_path / "c.json").write_text(block)
        config = load(tmp_path / "c.json", {("workspace",): tmp_path})
        assert (config.warnings, config.broken) == ([], {})


def test_the_commands_run(bridge, ollama):
    bridge.serve()
    ollama.otherwise = lambda request: (
        calls(call("doctor__get_time", city="Oslo")) if "Oslo" in str(request) and not results(request) else "Done."
    )
    env = bridge.env | {"PATH": f"{Path(sys.executable).parent}:{bridge.env['PATH']}"}
    lines = [
        line
        for block in blocks("sh")
        for line in block.splitlines()
        if re.match("mcp-ollama-bridge (?!serve)|curl", line)
    ]
    assert len(lines) > 5
    for line in lines:
        words = shlex.split(line.replace("http://127.0.0.1:8765", bridge.url), comments=True)
        done = subprocess.run(words, env=env, cwd=bridge.workspace, capture_output=True, text=True)
        assert (done.returncode, '"failed"' in done.stdout) == (0, False), (line, done.stdout, done.stderr)


@pytest.mark.anyio
async def test_the_ide_snippets_work_from_a_built_wheel(bridge, ollama, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-wn", "-o", tmp_path, ROOT], check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site"]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    env = bridge.env | {"PATH": "/usr/bin:/bin", "PYTHONPATH": str(tmp_path / "site")}
    for snippet in [(ROOT / "cursor.mcp.json.example").read_text(), *blocks("json", PAGES[:1])]:
        filled = re.sub(r"\$\{workspaceFolder\}|/path/to/project", str(bridge.workspace), snippet)
        [entry] = json.loads(filled.replace("/path/to/", f"{tmp_path}/site/bin/"))["mcpServers"].values()
        ollama.script(
            calls(call("workspace__read_file", path="README.md")), lambda request: results(request)[0].split("\n")[0]
        )
        async with Client(StdioServerParameters(**entry, env=env, cwd="/")) as client:
            assert (await ask(client))["answer"] == "# Falcon"


def example(bridge, config, *arguments, stdin=""):
    path = os.pathsep.join([str(Path(sys.executable).parent), toolchain.node_path()])
    command = [*COMMAND, "--config", config, "ask", "--json", *arguments]
    done = subprocess.run(
        command, env=bridge.env | {"PATH": path}, cwd=bridge.workspace, input=stdin, capture_output=True, text=True
    )
    return json.loads(done.stdout)


def test_the_weather_example(bridge, ollama):
    ollama.script(calls(call("weather__get_weather", city="oslo")), lambda request: results(request)[0])
    assert (
        example(bridge, ROOT / "examples/weather.json", "Oslo?")["answer"]
        == "Oslo: 4 °C, sleet (sample data, not real weather)"
    )


def test_the_fix_example(bridge, ollama):
    examples = shutil.copytree(ROOT / "examples", bridge.folder / "examples")
    config = examples / "fix/bridge.json"
    # The installed server stands in for npx, which would download it again.
    config.write_text(
        re.sub(r'"npx",\s*"args": \["-y", "[^"]*", ', '"mcp-server-filesystem", "args": [', config.read_text())
    )
    check = call("commands__run_command", command="python check.py")
    fix = call("files__edit_file", path="server.ini", edits=[{"oldText": "= 80", "newText": "= 8080"}])
    ollama.script(calls(call("commands__run_command", command="python -V"), check), calls(fix), calls(check))
    result = example(bridge, config, "--allow-writes", "Fix it.", stdin="y\n")
    refused, failing, _, passing = results(ollama.requests[-1])
    assert ("allowedCommands" in refused, "must be 8080" in failing, "is fine" in passing) == (True, True, True)
    assert [change["tool"] for change in result["changes"]] == ["files__edit_file"]
