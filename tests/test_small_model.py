"""What the bridge does in a small model's place. The model is scripted, so that what it is shown can be checked."""

import json
import random

import pytest

from mcp_ollama_bridge.agent.edits import in_the_old_style
from mcp_ollama_bridge.agent.invention import as_written, choices_named, is_made_up
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.evaluation.project import Project
from mcp_ollama_bridge.evaluation.tasks import tasks
from mcp_ollama_bridge.evaluation.tools import database, editor
from tests.scripted import call, calls

pytestmark = pytest.mark.anyio


@pytest.fixture
def project(bridge, ollama):
    ollama.models["big:latest"]["size"] = "1.7B"
    return Project(bridge.workspace, seed=5)


@pytest.fixture
def small(opened, project, ollama):
    async def ask(prompt, *turns, **arguments):
        ollama.script(*turns)
        async with opened() as core:
            for server in (editor(project.root), database(project.root)):
                core.add_built_in(server, ServerSettings(command="built-in", expose="agent"))
            result = await core.ask(prompt, decide="once", **arguments)
        return [(step["tool"].partition("__")[2], *step["arguments"].values()) for step in result["steps"]], result

    return ask


async def test_named_files_are_read_and_leads_followed_before_the_first_turn(small, project, ollama):
    project.write("docs/keys.md", "See .env or notes/doors.txt for the code.\n")
    project.write("notes/doors.txt", "The garage opens with 1234\n")
    project.write(".env", "garage=9999\n")
    steps, _ = await small("According to keys.md, what opens the garage?")
    assert steps == [("read_file", "docs/keys.md"), ("read_file", "notes/doors.txt")]
    [request] = ollama.requests
    assert "1234" in str(request)
    assert "9999" not in str(request)


async def test_a_file_that_was_read_needs_no_other_tool(small, project, ollama):
    project.write(
        "README.md",
        "# Heron\n"
        + "".join(f"Ask for the first line {'x' * n}.\n" * (n % 9 == 0) + f"Some {'y' * n}\n" for n in range(99)),
    )
    steps, result = await small("What is the first line of README.md?")
    assert (steps, result["status"]) == ([("read_file", "README.md")], "done")
    assert "First line: # Heron" in str(ollama.requests[0])


@pytest.mark.parametrize(
    ("prompt", "turns", "step"),
    [
        ("Is anything untracked?", [], ("git_status",)),
        ("Who is behind the newest commit?", [], ("git_log", 1)),
        ("Are there any CSV files?", [], ("find_files", "**/*.csv")),
        ("Where is plan_route used?", [], ("search_text", "plan_route")),
        ("有没有未跟踪的东西？", ['{"english": "Is anything untracked?"}'], ("git_status",)),
        ("Welche Dateien in git sind unverfolgt?", ['{"english": "Which are untracked?"}'], ("git_status",)),
        ("Show untracked files in git", [], ("git_status",)),
    ],
)
async def test_a_convincing_match_needs_no_choice_by_the_model(small, ollama, prompt, turns, step):
    ollama.otherwise = lambda request: "{}" if "format" in request else "Done."
    assert (await small(prompt, *turns))[0] == [step]
    assert not [request for request in ollama.requests if "enum" in request.get("format", {})]


async def test_with_no_signal_the_whole_catalogue_is_offered_or_no_tool_used(small, ollama):
    assert (await small("Recite a sonnet.", '"general knowledge"'))[0] == []
    steps, _ = await small("Anything odd in my stuff?", '"git_status"')
    assert steps == [("git_status",)]
    assert {"git_log", "list_tables", "none"} <= set(ollama.requests[0]["format"]["enum"])


async def test_a_query_is_written_from_the_schema_and_retried_once(small, ollama):
    queries = [
        json.dumps({"query": f"SELECT {column} FROM products WHERE price > 999"}) for column in ("cost", "price")
    ]
    steps, result = await small("Which products are over 999?", *queries)
    assert [name for name, _ in steps] == ["read_query", "read_query"]
    assert "CREATE TABLE products (name, price)" in str(ollama.requests[0])
    assert "no such column: cost" in str(ollama.requests[1])
    assert result["answer"].startswith("There is no match")


async def test_a_computed_number_is_told_with_its_query_and_without_the_model(small, project, ollama):
    query = "SELECT COUNT(*) FROM products WHERE price > 30"
    _, result = await small("How many products are over 30?", json.dumps({"query": query}))
    assert result["answer"] == f"{sum(price > 30 for _, price in project.products)} ({query})"
    assert len(ollama.requests) == 1


async def test_a_query_that_fails_twice_gets_no_made_up_answer(small):
    query = json.dumps({"query": "SELECT SUM(cost) FROM products"})
    _, result = await small("What do all products cost together?", query, query, "It is 0.")
    assert result["status"] == "incomplete"
    assert "no such column: cost" in result["answer"]


async def test_a_failed_turn_for_the_first_call_is_retried(small, project):
    query, cut = "SELECT COUNT(*) FROM products", {"content": '{"query": "SEL', "done_reason": "length"}
    _, result = await small("How many products are there?", cut, json.dumps({"query": query}))
    assert result["answer"] == f"{len(project.products)} ({query})"


async def test_an_edit_changes_one_line_of_the_named_file(small, project):
    before, line = project.read("config/settings.json"), f'"host": "{project.db_host}"'
    edit = json.dumps({"old": line, "new": '"host": "db.example.com"'})
    _, result = await small("Set the host in settings.json to db.example.com", edit, allow_writes=True)
    assert project.read("config/settings.json") == before.replace(project.db_host, "db.example.com")
    assert len(result["changes"]) == 1


@pytest.mark.parametrize("prompt", ["What does README.md set?", "Summarise README.md", "Delete README.md"])
async def test_permission_to_write_is_no_reason_to(small, project, prompt):
    before = project.snapshot()
    _, result = await small(prompt, allow_writes=True)
    assert (project.snapshot(), result["warnings"]) == (before, ["Nothing was changed: no write ran."])


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
TRIP = {
    "city": TEXT,
    "nights": NUMBER,
    "budget": NUMBER,
    "airline": TEXT,
    "wishes": {"type": "array", "items": TEXT},
    "meals": {"type": "array", "items": {"enum": ["breakfast", "lunch", "dinner"]}},
}


@pytest.fixture
def planner(bridge, ollama, agent):
    def tool(name, **properties):
        schema = {"type": "object", "properties": properties, "required": ["city", "nights"]}
        return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": True}}

    ollama.models["big:latest"]["size"] = "1.7B"
    bridge.settings["workspaceTools"] = False
    bridge.add(options={"tools": [tool("plan_trip", **TRIP)]})

    async def plan(prompt, *turns):
        ollama.script(*turns)
        return [step["arguments"] for step in (await agent(prompt))["steps"]]

    return plan


@pytest.mark.parametrize(
    ("ending", "draft", "second_look", "wanted"),
    [
        ("", {"airline": "Acme", "budget": 900}, None, {}),
        (" for $2,500", {"budget": 2500}, None, {"budget": 2500}),
        (" with museums", {"wishes": ["museums", "opera"]}, None, {"wishes": ["museums"]}),
        (" with lunch and dinner", {"meals": "lunch, dinner"}, None, {"meals": ["lunch", "dinner"]}),
        ("", {"nights": 7}, {"nights": 3, "budget": 100}, {}),
        ("", {"nights": "a few"}, {"nights": 3}, {}),
        (" on Norse", {}, {"airline": "Norse", "wishes": ["Oslo"]}, {"airline": "Norse"}),
    ],
)
async def test_a_trained_draft_is_held_to_the_request(planner, ollama, ending, draft, second_look, wanted):
    stated = {"city": "Oslo", "nights": 3}
    turns = [calls(call("raw__plan_trip", **stated | draft)), *([json.dumps(second_look)] if second_look else [])]
    assert await planner(f"Plan a trip to Oslo of three nights{ending}.", *turns) == [stated | wanted]
    assert ["format" in request for request in ollama.requests] == [False, *[True] * bool(second_look), False]


async def test_the_trained_format_may_decline_and_a_cut_off_draft_is_not_used(planner):
    assert await planner("Is a trip of 3 nights worth a plan?", "No tool fits.") == []
    cut_off = calls(call("raw__plan_trip", city="Os", nights=3)) | {"done_reason": "length"}
    whole = {"city": "Oslo", "nights": 3}
    assert await planner("Plan a trip to Oslo of 3 nights.", cut_off, json.dumps(whole)) == [whole]


def test_values_are_held_to_the_request():
    assert in_the_old_style('"size": 4', "size:  12") == '"size": 12'
    assert in_the_old_style("a = b", 'a = "b"') == 'a = "b"'
    assert is_made_up("sha", "abc123", {}, "List the branches")
    assert not is_made_up("city", "Oslo", {}, "Weather in Oslo")
    assert as_written("Ada King Lovelace", {}, "Find King Lovelace's notes", set()) == ["King Lovelace"]
    assert choices_named({"type": "string", "description": "Either 'local' or 'remote'."}, ["remot"]) == ["remote"]


def test_the_suite_cannot_be_passed_by_doing_nothing_or_by_a_stray_write(project):
    suite, before = tasks(project), project.snapshot()
    assert (len(suite), sum(task.set_aside for task in suite)) == (45, 15)
    assert not [task.kind for task in suite if task.passed("Done.", before, before)]
    assert suite[0].passed(project.title, before, before)
    project.write("stray.txt", "")
    assert not suite[0].passed(project.title, before, project.snapshot())


def instance(rule, rng):
    """A value that a grammar allows."""
    if "enum" in rule:
        return rng.choice(rule["enum"])
    if "properties" in rule:
        return {key: instance(part, rng) for key, part in rule["properties"].items()}
    return rng.choice(["", "x", "SELECT COUNT(*) FROM orders", "SELECT x", "README.md", 0, [], None])


@pytest.mark.parametrize("size", ["1.7B", "8B"])
async def test_any_replies_end_in_a_result_and_never_in_a_crash(small, project, ollama, size):
    rng = random.Random(0)
    ollama.models["big:latest"]["size"] = size
    faults = ["", "[]", "null", '{"old": []}', {"content": "{", "done_reason": "length"}, {"status": 500, "error": "?"}]

    def reply(request):
        if rng.random() < 0.4:
            return rng.choice(faults)
        if request.get("tools"):
            function = rng.choice(request["tools"])["function"]
            return calls({"function": {"name": function["name"], "arguments": instance(function["parameters"], rng)}})
        return json.dumps(instance(request["format"], rng)) if "format" in request else "Done."

    ollama.otherwise = reply
    results = [(await small(task.prompt, allow_writes=bool(task.may_change)))[1] for task in tasks(project)]
    assert "done" in {result["status"] for result in results}
    assert not [result for result in results if "fault of its own" in result.get("next", "")]
