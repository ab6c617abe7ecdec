"""Seeded property tests of the guards and parsers."""

import json
import os
import random
import subprocess
from pathlib import Path

import jsonschema
import pytest

from mcp_ollama_bridge.agent.coercion import coerce
from mcp_ollama_bridge.agent.document import Document
from mcp_ollama_bridge.agent.rescue import calls_in
from mcp_ollama_bridge.agent.types import Call
from mcp_ollama_bridge.catalogue.commands import check_command, commands_in
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.catalogue.paths import PathGuard
from mcp_ollama_bridge.catalogue.validation import Validator
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.ollama.repetition import is_looping
from mcp_ollama_bridge.ollama.schemas import grammar, simplify


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in ("ok/sub/deep", "ok-sibling", "other"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "ok/out").symlink_to(tmp_path / "other")
    (tmp_path / "ok/in").symlink_to(tmp_path / "ok/sub/deep")
    return tmp_path / "ok", PathGuard(
        ServerSettings(command="x", allowed_paths=[str(tmp_path / "ok")]), tmp_path / "ok"
    )


def admitted(guard, arguments):
    try:
        return guard.confine(arguments)
    except Refused:
        return None


def test_no_admitted_path_leads_outside(tree):
    root, guard = tree
    rng, verdicts = random.Random(3), []
    shapes = [
        lambda p: {"path": p},
        lambda p: {"filePaths": ["sub", p]},
        lambda p: {"edits": [{"destination": p}]},
        lambda p: {"thing": p},
    ]
    for _ in range(3000):
        start = rng.choice(["", "", f"{root}/", f"{root}-sibling/", "~/", f"file://{root}/", "/"])
        path = start + "/".join(
            rng.choices(["..", ".", "sub", "out", "in", "ok", "new", "%2e%2e", ""], k=rng.randint(1, 5))
        )
        verdicts.append(admitted(guard, rng.choice(shapes)(path)) is not None)
        opened = (
            path.removeprefix("file://").replace("%2e", ".")
            if path.startswith("file:")
            else path.replace("~", str(root.parent))
        )
        if verdicts[-1]:
            for reading in (root / opened, os.path.normpath(root / opened)):
                assert Path(os.path.realpath(reading)).is_relative_to(root), path
        else:
            assert start not in ("", f"{root}/") or ".." in path or "out" in path or path.startswith("/"), path
    assert 500 < sum(verdicts) < 2500


def test_ordinary_arguments_pass_the_path_guard(tree):
    root, guard = tree
    ordinary = {
        "content": "../../x",
        "edits": [{"oldText": "/etc", "newText": "~"}],
        "target": "HEAD~1..main",
        "url": "https://a.example/b",
    }
    assert admitted(guard, ordinary) == ordinary
    assert admitted(guard, {"repo_path": "sub", "files": ["a"]}) == {
        "repo_path": f"{root}/sub",
        "files": [f"{root}/sub/a"],
    }
    for arguments in (
        {"command": "cat '/etc/passwd'"},
        {"args": ["--file=../x"]},
        {"files": {"/etc/x": "a"}},
        {"path": "a\0"},
    ):
        assert admitted(guard, arguments) is None


def runs(arguments, allowed):
    try:
        for words in commands_in(arguments, ["script"]):
            check_command(words, allowed)
    except Refused:
        return False
    return True


def test_commands_match_whole():
    allowed = ["npm audit", "git log *"]
    for arguments in (
        {"command": "npm  audit"},
        {"cmd": "npm", "args": ["audit"]},
        {"command": "git log"},
        {"script": "git log -3"},
    ):
        assert runs(arguments, allowed)
    for arguments in (
        {"command": "npm audit fix"},
        {"command": "npm audit", "args": ["fix"]},
        {"command": "npm"},
        {"command": "git logs"},
        {"script": "rm x"},
        {"steps": [{"cmd": ["rm", "x"]}]},
        {"commands": ["npm audit", "rm x"]},
        {"command": "X=1 npm audit"},
    ):
        assert not runs(arguments, allowed)


def test_an_admitted_command_starts_one_program_in_a_real_shell(tmp_path):
    rng, admitted_count = random.Random(4), 0
    pieces = [" ", " ", "a", "second", ";", "&&", "|", "\n", "$(", ")", "`", "'", '"', "\\", ">", "&", "#", " -x", "*"]
    for _ in range(1500):
        command = "first " + "".join(rng.choices(pieces, k=rng.randint(1, 5)))
        if runs({"command": command}, ["first *"]):
            admitted_count += 1
            script = f"first() {{ echo 1; }}; second() {{ echo 2; }}; {command}"
            done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, cwd=tmp_path)
            assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("1\n", "", []), command
    assert admitted_count > 50


def test_text_form_calls_survive_noise_and_never_run_cut_off():
    rng, whole = (
        random.Random(5),
        json.dumps({"name": "t", "arguments": {"a": {"name": "t", "arguments": {}}, "b": 'x"}'}}),
    )
    for cut in range(1, len(whole)):
        assert calls_in("<tool_call>" + whole[:cut], lambda _: True, []) == []
    pieces = [
        "{",
        "}",
        "[",
        "]",
        '"',
        "'",
        ":",
        ",",
        "\\",
        "name",
        '"name": "t"',
        '"arguments":',
        "<tool_call>",
        "[TOOL_CALLS]",
        "<function=t>",
        "</function>",
        "```",
        "null",
        " ",
    ]
    for _ in range(4000):
        found = calls_in("".join(rng.choices(pieces, k=rng.randint(1, 14))), lambda _: True, [])
        assert all(isinstance(call, Call) and isinstance(call.name, str) for call in found)
    for flood in ("[", "{", '{"a":', "<function=t>", '"', "{a}"):
        assert calls_in(flood * 50_000, lambda _: True, []) == []


def random_schema(rng, depth=3):
    junk = [True, None, [], "x", 3, {}]
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(junk)
    child = lambda: random_schema(rng, depth - 1)  # noqa: E731
    makers = {
        "type": lambda: rng.choice(["string", "object", "array", "integer", ["string", "null"], "dict"]),
        "properties": lambda: {"a": child(), "pattern": child()},
        "$ref": lambda: rng.choice(["#", "#/properties/a", "#/nowhere", "https://schemas.invalid/x"]),
        "required": lambda: ["a", "z"], "items": child, "const": lambda: 1, "enum": lambda: ["a", 2],
        "pattern": lambda: r"\d+", "maxLength": lambda: 5000, "minItems": lambda: 5000,
        **{key: lambda: [child(), child()] for key in ("anyOf", "oneOf", "allOf", "prefixItems")},
    }  # fmt: skip
    return {
        k: makers[k]() if rng.random() < 0.9 else rng.choice(junk) for k in rng.sample(list(makers), rng.randint(0, 4))
    }


def test_any_schema_becomes_one_that_ollama_survives():
    def check(node):
        assert node.keys() <= {"type", "enum", "anyOf", "properties", "required", "items", "minItems"}
        assert node.keys() & {"type", "enum", "anyOf"}
        for child in [*node.get("properties", {}).values(), *node.get("anyOf", []), *filter(None, [node.get("items")])]:
            check(child)

    rng = random.Random(6)
    for number in range(1500):
        schema = random_schema(rng)
        simple = simplify(schema)
        check(grammar(simple))
        coerce(rng.choice(["3", {"a": "[1]"}, [None], None]), simple)
        if number % 10 == 0:
            jsonschema.Draft202012Validator.check_schema(simple)
            assert isinstance(Validator(schema if isinstance(schema, dict) else {}).problem({"a": 1}), str | None)


def test_a_schemas_meaning_is_shown():
    mode = {"oneOf": [{"const": "a"}, {"const": "b"}]}
    schema = {
        "$defs": {"id": {"type": "string", "pattern": r"\d"}},
        "properties": {"id": {"$ref": "#/$defs/id"}, "mode": mode},
    }
    assert simplify(schema)["properties"] == {
        "id": {"type": "string", "description": r"(pattern \d)"},
        "mode": {"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]},
    }


def test_a_document_loses_nothing_and_its_overview_keeps_errors_and_the_tail():
    rng = random.Random(7)
    for _ in range(200):
        text = "".join(rng.choices(["a" * 299, "\n", " ", "雪", "\r\n", "b" * 700], k=rng.randint(0, 30)))
        assert "".join(Document(text).chunks(rng.randint(1, 400))) == text
    lines = [f"12:00:{n % 60} served {n}" for n in range(5000)]
    overview = Document("\n".join([*lines, "ERROR disk full", *lines, "bye"])).overview(150)
    assert all(part in overview for part in ("ERROR disk full", "bye", "9999 similar lines"))


def test_a_loop_is_told_from_text_that_is_only_regular():
    chance = random.Random(7)
    for _ in range(200):
        opening, passage = ("".join(chance.choices("ab c\n", k=chance.randint(1, 1500))) for _ in range(2))
        assert is_looping(opening + passage * (4 + 1000 // len(passage)))
        assert not is_looping((opening + passage * 3)[: chance.choice([0, 1, 49, 999])])
    assert not is_looping("".join(f"{number},item,0.00\n" for number in range(999)))
    assert not is_looping("".join(f"def test_{n}():\n    assert run({n}) is None\n\n" for n in range(300)))
