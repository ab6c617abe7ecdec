"""The commands, run as a person would."""

import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest
from mcp import Client, StdioServerParameters

from mcp_ollama_bridge.cli.clients import CLIENTS
from mcp_ollama_bridge.config.files import parse_json
from tests.harness import COMMAND, ask, wait_until
from tests.scripted import call, calls

EXISTING = '\ufeff{\r\n\t// mine\r\n\t"a": 1,\r\n\t"KEY": {\r\n\t\t"old": {"command": "x"} /* keep */\r\n\t},\r\n}\r\n'


def in_terminal(bridge, *arguments, typed=b""):
    ours, theirs = pty.openpty()
    process = bridge.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=bridge.env | {"TERM": "xterm"})
    os.close(theirs)
    os.write(ours, typed)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    return process.wait(), screen.decode()


def test_ask_when_piped_prints_the_plain_answer_alone(bridge, ollama):
    ollama.otherwise = "**Falcon** \x1b]0;title\x07"
    done = bridge.run("ask", "Title?", "--file", "README.md")
    assert (done.returncode, done.stdout) == (0, "**Falcon** \\x1b]0;title\\x07\n")
    assert "workspace__read_file" in done.stderr
    assert "nothing changed" in done.stderr
    traced = bridge.run("ask", "Title?", "--json", "--trace")
    assert json.loads(traced.stdout).keys() >= {"status", "answer", "steps", "changes", "usage"}
    assert '"reply"' in traced.stderr


def test_ask_in_a_terminal_renders_markdown_and_asks_first(bridge, ollama):
    bridge.add()
    ollama.script(
        calls(call("raw__write", text="a"), call("raw__write", text="b")), "**Done** with List<int> [red]&#27;"
    )
    status, screen = in_terminal(bridge, "ask", "Go.", "--allow-writes", typed=b"y\n\n")
    assert (status, bridge.ran()) == (0, [("write", {"text": "a"})])
    assert "\x1b[1mDone\x1b[0m with List<int> [red]&#27;" in screen


def test_a_chat_remembers_and_no_input_approves_nothing(bridge, ollama):
    bridge.add()
    ollama.script("One.", calls(call("raw__plain")), "Two.")
    assert bridge.run("ask", stdin="first\nsecond\n").stdout == "One.\nTwo.\n"
    assert "first" in str(ollama.requests[-1])
    assert not bridge.ran()


def test_ctrl_c_cancels_cleanly(bridge, ollama):
    ollama.script({"content": "slow", "seconds": 60})
    process = bridge.start("ask", "Go.")
    wait_until(lambda: ollama.requests)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 1
    assert ollama.hung_up.wait(10)


def test_config_and_debug_logs_mask_secrets(bridge, ollama):
    bridge.env |= {"OLLAMA_API_KEY": "hunter2-ollama"}
    bridge.add(env={"MY_TOKEN": "hunter2-child", "OTHER": "${env:HOME}"})
    bridge.settings["http"] = {"apiKeys": {"ci": "hunter2-http"}}
    shown = bridge.run("config", "--model", "big").stdout
    assert 'ollama.models = ["big"]  # command line' in shown
    assert 'ollama.apiKey = "***"  # OLLAMA_API_KEY' in shown
    assert "agent.maxSteps = 12  # default" in shown
    ollama.script(calls(call("raw__env")))
    logged = bridge.run("ask", "Which variables?", "--log-level", "debug").stderr
    assert all(part in logged for part in ("debug: prompt", "debug: reply", "tools/call", "MY_TOKEN"))
    assert "hunter2" not in shown + logged


def test_doctor(bridge, ollama):
    bridge.add(options={"extra": 90})
    ollama.script(calls(call("doctor__get_time", city="Oslo")))
    healthy = bridge.run("doctor")
    assert healthy.returncode == 0, healthy.stdout
    assert all(part in healthy.stdout for part in ('"readOnly": ["plain"]', "Windsurf (100)", "A real tool call"))
    missing = bridge.run("doctor", "--model", "new")
    assert (missing.returncode, "ollama pull new" in missing.stdout) == (1, True)
    ollama.script(calls(call("doctor__get_time", city="Oslo")))
    assert in_terminal(bridge, "doctor", "--model", "new", typed=b"y\n")[0] == 0
    assert "new" in ollama.models


def test_eval_scores_a_model(bridge, ollama):
    ollama.otherwise = "Paris"
    row = bridge.run("eval", "--only", "no-tool/*").stdout.splitlines()[1].split()
    assert row[:4] == ["big:latest", "1/2", "(50%)", "1"]


def test_shell_completion(bridge):
    env = bridge.env | {"_MCP_OLLAMA_BRIDGE_COMPLETE": "bash_complete", "COMP_WORDS": "b install cu", "COMP_CWORD": "2"}
    assert subprocess.run(COMMAND, env=env, capture_output=True, text=True).stdout == "plain,cursor\n"


@pytest.mark.anyio
@pytest.mark.parametrize("name", CLIENTS)
async def test_install_loses_nothing_and_its_command_answers(bridge, isolated, name):
    client, file = CLIENTS[name], CLIENTS[name].user_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(before := EXISTING.replace("KEY", client.key).encode())
    assert "ollama-bridge" in bridge.run("install", name, "--dry-run").stdout
    assert file.read_bytes() == before
    assert bridge.run("install", name).returncode == 0
    after = file.read_bytes()
    remaining = iter(after)
    assert all(byte in remaining for byte in before)
    assert after.count(b"\n") == after.count(b"\r\n")
    assert "already" in bridge.run("install", name).stdout
    assert file.read_bytes() == after
    assert [backup.read_bytes() for backup in file.parent.glob("*.bak")] == [before]

    entry = parse_json(after.decode("utf-8-sig"))[client.key]["ollama-bridge"]
    arguments = [word.replace("${workspaceFolder}", str(bridge.workspace)) for word in entry["args"]]
    env = bridge.env | {"PATH": "/usr/bin:/bin"}
    async with Client(StdioServerParameters(command=entry["command"], args=arguments, env=env, cwd="/")) as connected:
        assert (await ask(connected, files=["README.md"]))["answer"] == "Done."


def test_install_into_a_project_and_into_a_broken_file(bridge):
    file = bridge.workspace / ".vscode/mcp.json"
    assert bridge.run("install", "vscode", "--project").returncode == 0
    assert "${workspaceFolder}" in json.loads(file.read_text())["servers"]["ollama-bridge"]["args"]
    for broken in ('{"servers": ', '{"servers": []}'):
        file.write_text(broken)
        done = bridge.run("install", "vscode", "--project")
        assert (done.returncode, file.read_text()) == (1, broken)
        assert "ollama-bridge" in json.loads(done.stdout)["servers"]
