"""Configurations as IDEs and people write them."""

import json
import random
from pathlib import Path

import pytest
from toolchain import ROOT

from mcp_ollama_bridge.config.editing import with_value
from mcp_ollama_bridge.config.files import parse_json
from mcp_ollama_bridge.config.hosts import ollama_url
from mcp_ollama_bridge.config.load import load
from mcp_ollama_bridge.config.settings import ConfigError
from mcp_ollama_bridge.config.variables import expand, resolve
from mcp_ollama_bridge.downstream.programs import environment, find_program

pytestmark = pytest.mark.usefixtures("isolated")
FILES = {"command": "npx", "args": ["-y", "server-filesystem", "${workspaceFolder}"], "env": {"DEPTH": 3}}
WIKI = {"url": "http://127.0.0.1:9301/mcp", "headers": {"Authorization": "Bearer ${WIKI_TOKEN}"}}
ZED = {"agent": {"default_model": {}}, "context_servers": {"files": FILES | {"source": "custom"}, "wiki": WIKI}}
CLAUDE = {"numStartups": 3, "mcpServers": {"files": FILES | {"type": "stdio"}, "wiki": WIKI | {"type": "http"}}}
OWN_SAMPLES = {"zed.json": f"// Zed\n{json.dumps(ZED, indent=2)}", "claude.json": json.dumps(CLAUDE, indent=2)}
SAMPLES = OWN_SAMPLES | {file.name: file.read_text("utf-8-sig") for file in (ROOT.parent / "shared/configs").glob("*")}


@pytest.fixture
def loaded(tmp_path):
    def load_it(content, name="c.json", **overrides):
        data = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return load(tmp_path / name, **overrides)

    return load_it


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_ides_file_gives_the_same_two_servers(loaded, monkeypatch, name, mark, newline):
    monkeypatch.setenv("WIKI_TOKEN", "t0k")
    config = loaded(mark + SAMPLES[name].replace("\n", newline), name)
    files, wiki = (resolve(server, Path("/p"), config.folder) for server in config.settings.mcp_servers.values())
    assert (files.command, files.args[-1], files.env) == ("npx", "/p", {"DEPTH": "3"})
    assert (wiki.url, wiki.headers) == ("http://127.0.0.1:9301/mcp", {"Authorization": "Bearer t0k"})
    assert (config.warnings, config.broken) == ([], {})


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.json", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("c.json", '{"workspace": "C:\\Users"}', "backslash twice"),
        ("c.json", '{\n"a": 1\n"b": 2}', "line 3"),
        ("c.json", '{"a": 1, "a": 2}', "appears twice"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.json", "[]", "must hold an object"),
        ("c.json", '{"agent": {"maxSteps": "many"}}', "agent.maxSteps"),
        ("c.json", '{"workspace": "nowhere"}', "not a folder"),
        ("c.yaml", "a:\n\tb: 1", "line 2"),
        ("c.yaml", "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "values"),
    ],
    ids=range(10),
)
def test_a_broken_file_gets_one_line(loaded, name, content, expected):
    with pytest.raises(ConfigError, match=expected) as caught:
        loaded(content, name)
    assert "\n" not in str(caught.value)


def test_precedence_and_sources(loaded, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODEL", "from-env")
    monkeypatch.setenv("MCP_OLLAMA_BRIDGE_AGENT__MAX_STEPS", "5")
    monkeypatch.setenv("MCP_OLLAMA_BRIDGE_TIMEOUTS__MCPCALL", "7")
    monkeypatch.setenv("MCP_OLLAMA_BRIDGE_WORKSPACE_TOOLS", "false")
    monkeypatch.setenv("MCP_OLLAMA_BRIDGE_OLLAMA__OPTIONS__NUM_CTX", "4096")
    monkeypatch.setenv("WORKSPACE", "/not/ours")
    file = {"ollama": {"models": ["from-file"]}, "agent": {"maxSteps": 3, "toolCalling": "native"}}
    settings = loaded(file).settings
    assert (settings.ollama.models, settings.agent.max_steps, settings.agent.tool_calling) == (
        ["from-env"],
        5,
        "native",
    )
    assert (settings.timeouts.mcp_call, settings.workspace_tools, settings.workspace) == (7, False, None)
    assert settings.ollama.options == {"num_ctx": 4096}
    config = loaded(file, overrides={("ollama", "models"): "typed"})
    assert (config.settings.ollama.models, config.sources["ollama", "models"]) == (["typed"], "command line")


def test_a_file_in_the_working_directory_is_not_loaded(tmp_path, monkeypatch):
    for name in ("config.json", "mcp.json", ".mcp.json", ".env"):
        (tmp_path / name).write_text('{"mcpServers": {"x": {"command": "x"}}}')
    monkeypatch.chdir(tmp_path)
    assert load().settings.mcp_servers == {}


def test_other_programs_keys_and_near_misses(loaded):
    servers = {
        "cline": {
            "command": "x",
            "disabledTools": ["a"],
            "exclude": ["b"],
            "alwaysAllow": ["c"],
            "allowed_paths": ["."],
        },
        "typo": {"command": "x", "timeot": 3},
        "unsafe": {"command": "x", "alowedPaths": ["."]},
        "empty": {},
        "self": {"command": "/opt/bin/mcp-ollama-bridge"},
        "self2": {"command": "uvx", "args": ["--from", "git+file:///x", "mcp-ollama-bridge"]},
        "project": {"command": "x", "args": ["/src/mcp-ollama-bridge"]},
    }
    config = loaded({"mcpServers": servers, "editor.fontSize": 3})
    assert list(config.settings.mcp_servers) == ["cline", "typo", "project"]
    cline = config.settings.mcp_servers["cline"]
    assert (cline.exclude, cline.auto_approve, cline.allowed_paths) == (["a", "b"], [], ["."])
    assert '"mcpServers.typo.timeot". Did you mean "timeout"' in config.warnings[0]
    assert list(config.broken) == ["unsafe", "empty"]
    assert "allowedPaths" in config.broken["unsafe"]


def test_pasted_and_half_typed_values(loaded):
    servers = {
        "open": {"command": "x", "allowedPaths": None},
        "pasted": {"url": " http://h/mcp ", "headers": {"A": "Bearer\xa0t\n"}, "env": {"UNSET": None}},
        "split": {"url": "http://h/mcp", "headers": {"A": "one\ntwo"}},
    }
    config = loaded({"mcpServers": servers}, overrides={("workspace",): "${workspaceFolder}"})
    assert ("empty key" in config.broken["open"], config.settings.workspace) == (True, None)
    pasted = resolve(config.settings.mcp_servers["pasted"], None, config.folder)
    assert (pasted.url, pasted.headers, pasted.env) == ("http://h/mcp", {"A": "Bearer t"}, {})
    with pytest.raises(ConfigError, match="header A"):
        resolve(config.settings.mcp_servers["split"], None, config.folder)


def test_yaml_keeps_what_was_typed(loaded):
    config = loaded(
        "mcpServers:\n  s:\n    command: x\n    args: [1.10, 007, on, 12:30, true, 3]\n    disabled: no\n", "c.yml"
    )
    assert config.settings.mcp_servers["s"].args == ["1.10", "007", "on", "12:30", "true", "3"]


def test_an_unset_variable_disables_only_its_server(bridge):
    (bridge.folder / "vars.env").write_bytes("\ufeffA=1\r\nexport B='$x y'\r\n".encode())
    bridge.add("good", envFile="vars.env")
    bridge.add("bad", env={"T": "${env:NOT_SET}"})
    done = bridge.run("tools")
    assert "good__echo" in done.stdout
    assert "bad__" not in done.stdout
    assert "NOT_SET" in done.stderr
    config = load(bridge.folder / "config.json")
    assert resolve(config.settings.mcp_servers["good"], None, config.folder).env == {"A": "1", "B": "$x y"}


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("myhost", "http://myhost:11434"),
        ("[::1]:11434", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        ("ollama.com", "https://ollama.com"),
        ("http://myhost/", "http://myhost"),
        ("http://myhost:1/api", "http://myhost:1"),
        ("https://myhost/ollama/v1/", "https://myhost/ollama"),
    ],
)
def test_ollama_addresses(typed, url):
    assert ollama_url(typed) == url


def test_a_program_is_found_beyond_a_short_path(loaded, bridge, monkeypatch):
    program = bridge.home / ".nvm/versions/node/v22.1.0/bin/only-here"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("PATH", "/nowhere")
    server = loaded({"mcpServers": {"s": {"command": "only-here"}}}).settings.mcp_servers["s"]
    assert find_program("only-here", environment(server)["PATH"]) == str(program)


def test_variables_expand_once_and_never_crash(monkeypatch):
    monkeypatch.setenv("A", "${B}")
    assert expand("${A} ${env:A} ${NO:-d} $A", None, Path()) == "${B} ${B} d $A"
    rng, pieces = (
        random.Random(1),
        ["${", "}", "A", "env:", ":-", "file:", "input:", "$", "/", "~", "\0", "workspaceFolder", "="],
    )
    for _ in range(5000):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 7)))
        try:
            assert expand(text, None, Path("/nowhere")) == text or "${" in text
        except ConfigError as error:
            assert str(error)


def test_editing_json_changes_one_value_and_keeps_every_comment():
    rng = random.Random(2)

    def gap():
        return rng.choice(["", " ", "\n  ", "\r\n", ' /* c,"} */ ', " // c,}\n"])

    def written(depth):
        if depth == 0:
            return rng.choice(["1", '"//x,}"', "[1, ]", "null"])
        keys = rng.sample(["servers", "a", "b"], rng.randint(0, 3))
        members = [
            f'{gap()}"{k}"{gap()}:{gap()}{written(1 if k == "servers" and depth > 1 else 0)}{gap()}' for k in keys
        ]
        return "{" + ",".join(members) + rng.choice(["", ","] if keys else [""]) + gap() + "}"

    for _ in range(1000):
        before = gap() + written(2) + gap()
        after, expected = with_value(before, ["servers", "new"], {"x": [1]}), parse_json(before)
        expected.setdefault("servers", {})["new"] = {"x": [1]}
        assert parse_json(after) == expected
        remaining = iter(after)
        assert all(character in remaining for character in before if not character.isspace())
