"""What models get wrong, played by a scripted one."""

import json

import pytest

from mcp_ollama_bridge.downstream.caller import Caller
from mcp_ollama_bridge.runs.request import Ask
from tests.scripted import ScriptedOllama, call, calls, results

pytestmark = pytest.mark.anyio
ECHO = '{"name": "raw__echo", "arguments": {"text": "hi"}}'


@pytest.fixture(autouse=True)
def server(bridge):
    bridge.add()


def constrained(tool, arguments, answer="Done."):
    """A model that follows a grammar: it makes one call and then answers."""
    made = []

    def turn(request):
        grammar = request.get("format")
        if grammar is None:
            return answer
        if "enum" not in grammar:
            made.append(tool)
            return json.dumps(arguments)
        wanted = ["none"] if made else [tool, "other"]
        return json.dumps(next((name for name in wanted if name in grammar["enum"]), grammar["enum"][0]))

    return turn


@pytest.mark.parametrize(
    "text",
    [
        ECHO,
        f"I will look.\n```json\n{ECHO}\n```",
        f"{ECHO}\n\nThat will echo the text.",
        f"<tool_call>\n{ECHO}\n</tool_call>",
        f"[TOOL_CALLS][{ECHO}]",
        '[TOOL_CALLS]raw__echo[ARGS]{"text": "hi"}',
        "<function=raw__echo>\n<parameter=text>\nhi\n</parameter>\n</function>\n</tool_call>",
        ECHO.replace("arguments", "parameters"),
        '{"thought": "easy", "tool": "echo", "args": {"text": "hi"}}',
        '{"name": "raw__echo", "arguments": "{\\"text\\": \\"hi\\"}"}',
        "<tool_call>{'name': 'raw__echo', 'arguments': {'text': 'hi',}}</tool_call>",
    ],
)
async def test_a_call_written_as_text_runs(agent, bridge, ollama, text):
    ollama.script(text)
    assert (await agent())["answer"] == "Done."
    assert bridge.ran() == [("echo", {"text": "hi"})]


@pytest.mark.parametrize("answer", [ECHO, f"The file holds:\n```json\n{ECHO}\n```", '{"name": "Ada", "age": 3}'])
async def test_quoted_json_stays_an_answer(agent, bridge, ollama, answer):
    (bridge.workspace / "call.json").write_text(json.dumps(json.loads(ECHO), indent=2))
    ollama.script(answer)
    assert (await agent(files=["call.json"]))["answer"] == answer
    assert bridge.ran() == []


async def test_arguments_are_coerced_by_the_schema(agent, bridge, ollama):
    ollama.script(
        calls(call("raw__typed", tags='["a"]', count="3", flag="true", code="007"), call("raw__typed", count=None))
    )
    await agent()
    assert bridge.ran() == [("typed", {"tags": ["a"], "count": 3, "flag": True, "code": "007"}), ("typed", {})]


async def test_the_model_is_told_what_is_wrong(agent, ollama):
    ollama.script(calls(call("raw__eco", text="x")), calls(call("raw__echo")))
    result = await agent()
    unknown, missing = results(ollama.requests[-1])
    assert "raw__echo" in unknown
    assert "'text' is a required property" in missing
    assert "Every tool call failed" in result["warnings"][0]


@pytest.mark.parametrize(
    "fault",
    [
        "",
        {"thinking": "I should call raw__echo."},
        {"status": 500, "error": "error parsing tool call: raw='{oops', err=invalid character"},
        {"content": "Let me", "error": "XML syntax error"},
        {"content": ECHO[:-4], "done_reason": "length"},
        {**calls(call("raw__echo", text="cut")), "done": False},
        "<tool_call>{broken",
        "".join(f"\n{number}. If that fails, try it again." for number in range(60)),
        {"thinking": "Wait, let me check. " * 60, "content": ""},
    ],
    ids=lambda fault: str(fault)[:40],
)
async def test_a_failed_turn_is_retried_under_a_grammar(agent, bridge, ollama, fault):
    ollama.script(fault)
    ollama.otherwise = constrained("echo", {"text": "hi"})
    assert (await agent("Echo hi."))["status"] == "done"
    assert "format" in ollama.requests[1]
    assert "tools" not in ollama.requests[1]
    assert bridge.ran() == [("echo", {"text": "hi"})]


async def test_a_call_is_salvaged_from_a_parse_error(agent, bridge, ollama):
    ollama.script({"status": 500, "error": f"error parsing tool call: raw='{ECHO}', err=x"})
    await agent()
    assert bridge.ran() == [("echo", {"text": "hi"})]


async def test_a_model_that_only_fails_is_never_done(agent, ollama):
    ollama.otherwise = ""
    assert (await agent())["status"] == "failed"
    assert len({json.dumps(request) for request in ollama.requests}) == len(ollama.requests) < 8


@pytest.mark.parametrize("ending", [{"done": False}, {"done_reason": "length"}])
async def test_a_cut_off_answer_is_incomplete(agent, ollama, ending):
    ollama.script({"content": "The first half", **ending})
    result = await agent()
    assert (result["status"], result["answer"]) == ("incomplete", "The first half")


async def test_repeats_and_the_step_limit_end_a_run(agent, bridge, ollama):
    ollama.otherwise = calls(call("raw__echo", text="again"))
    result = await agent()
    assert result["status"] == "incomplete"
    assert "again" in result["answer"]
    assert len(bridge.ran()) == 1
    bridge.settings["agent"] = {"maxSteps": 3}
    ollama.otherwise = lambda request: calls(call("raw__echo", text=str(len(request["messages"]))))
    result = await agent()
    assert (result["status"], len(result["steps"])) == ("incomplete", 3)


@pytest.mark.parametrize("ignores_format", [False, True])
async def test_a_model_without_tool_support_uses_tools(agent, bridge, ollama, ignores_format):
    ollama.models["big:latest"]["capabilities"] = ["completion"]
    bridge.settings["mcpServers"]["raw"] |= {
        "tools": {"echo": {"examples": [{"prompt": "Say yo", "arguments": {"text": "yo"}}]}}
    }
    model = constrained("echo", {"text": "hi"})
    ollama.otherwise = (
        (lambda r: f"```json\n{model(r)}\n```" if "format" in r else model(r)) if ignores_format else model
    )
    assert (await agent("Echo hi."))["answer"] == "Done."
    assert bridge.ran() == [("echo", {"text": "hi"})]
    assert not [request for request in ollama.requests if "tools" in request]
    assert "Say yo" in str(ollama.requests)


async def test_reads_fan_out_and_writes_keep_their_order(agent, opened, bridge, ollama):
    bridge.settings["mcpServers"]["raw"]["autoApprove"] = ["write"]
    ollama.script(calls(call("raw__nap", seconds=1), call("raw__count")))
    async with opened() as core:
        run, ended = core.runs.start(Ask(prompt="Go."), "tester"), []
        with run.watched(lambda event: event.step and ended.append(event.text), Caller()):
            await run.paused(None)
    assert ended == ["raw__count", "raw__nap"]
    ollama.script(calls(call("raw__write", text="a", seconds=0.3), call("raw__write", text="b")))
    assert len((await agent(allow_writes=True))["changes"]) == 2
    assert [arguments["text"] for _, arguments in bridge.ran("write")] == ["a", "b"]


async def test_a_huge_result_is_excerpted_searchable_and_reported(agent, bridge, ollama):
    text = "lorem ipsum " * 11_000 + "the launch code is 4711. " + "dolor sit " * 7_000 + "zebra 99 " + "amet " * 14_000
    (bridge.workspace / "big.txt").write_text(text)
    more = calls(call("read_more", search="zebra"), call("read_more", page=2))
    ollama.script(calls(call("workspace__read_file", path="big.txt")), more, "4711")
    result = await agent("What is the launch code?")
    excerpt, found, page = results(ollama.requests[-1])
    assert ("4711" in excerpt, "zebra" in excerpt, "zebra 99" in found, "lorem" in page) == (True, False, True, True)
    assert f"of {len(text):,} characters" in result["warnings"][0]


async def test_everything_in_a_result_is_shown(agent, ollama):
    blocks = [{"type": "text", "text": "one"}, {"type": "image", "mimeType": "image/png", "data": "aGk="}]
    blocks += [{"type": "resource", "resource": {"uri": "a://b", "text": "two"}}]
    turn = calls(
        call("raw__result", result={"content": blocks}),
        call("raw__result", result={"content": [], "structuredContent": {"n": 3}}),
    )
    ollama.script(turn)
    assert "cannot see images" in (await agent())["warnings"][0]
    assert [text.split("\n[")[0] for text in results(ollama.requests[-1])] == ["one\ntwo", '{"n": 3}']
    assert "images" not in ollama.requests[-1]["messages"][-1]
    ollama.models["big:latest"]["capabilities"].append("vision")
    ollama.script(turn)
    await agent()
    assert ollama.requests[-1]["messages"][-1]["images"] == ["aGk="]


async def test_invented_paths_are_steered_and_bound_arguments_hidden(agent, bridge, ollama):
    bridge.settings["mcpServers"]["raw"]["boundArguments"] = {"code": "${workspaceFolder}"}
    ollama.script(
        calls(call("workspace__read_file", path="/home/user/README.md"), call("workspace__read_file", path="REDME.md")),
        calls(call("raw__typed", code="mine"), call("read_resource", uri="test://note")),
    )
    await agent()
    found, hint, _, resource = results(ollama.requests[-1])
    assert ("Falcon" in found, "README.md" in hint, resource) == (True, True, "a note")
    assert bridge.ran() == [("typed", {"code": str(bridge.workspace)})]
    assert (
        "code"
        not in next(t for t in ollama.requests[0]["tools"] if "typed" in str(t))["function"]["parameters"]["properties"]
    )


async def test_unsupported_claims_are_warned_of(agent, ollama):
    ollama.script("I have written notes.txt for Falcon, with 1,234 lines by Zelda.")
    result = await agent(files=["README.md"])
    assert result["changes"] == []
    assert result["warnings"] == [
        "Nothing was changed: no write ran.",
        "In no tool result or input: 1,234, notes.txt, Zelda.",
    ]


async def test_output_schema_is_made_safe_and_enforced(agent, ollama):
    schema = {"type": "object", "properties": {"id": {"type": "string", "pattern": r"^\d+$"}}, "required": ["id"]}
    ollama.script("It is 7.", '{"id": "seven"}', 'Sure:\n```json\n{"id": "7"}\n```')
    assert (await agent(output_schema=schema))["data"] == {"id": "7"}
    assert "pattern" not in json.dumps(ollama.requests[-1]["format"])
    ollama.otherwise = "{}"
    result = await agent(output_schema=schema)
    assert result["status"] == "incomplete"
    assert "data" not in result


async def test_every_request_has_one_context_and_forbids_truncation(agent, bridge, ollama):
    bridge.settings["ollama"] = {"options": {"top_p": 0.5}, "think": "low"}
    (bridge.workspace / "a.txt").write_text("".join(f"sentence {'ab' * (n % 50)} ends\n" for n in range(300)))
    ollama.script({"status": 400, "error": "the input length exceeds the context length"}, calls(call("raw__pid")))
    assert (await agent(files=["a.txt"]))["status"] == "done"
    assert {(r["truncate"], r["options"]["num_ctx"], r["options"]["top_p"]) for r in ollama.requests} == {
        (False, 16384, 0.5)
    }
    assert "think" not in ollama.requests[0]  # a model that cannot think answers 400 to it
    assert ollama.requests[2]["messages"][:2] == ollama.requests[1]["messages"]
    assert "`files`" in (await agent("word " * 100_000))["next"]


async def test_a_shortlist_can_be_widened(agent, bridge, ollama):
    bridge.add(options={"extra": 500})
    ollama.script(calls(call("find_tools", need="record kind499")))
    await agent("Look up record kind7.")
    before, after = ({tool["function"]["name"] for tool in request["tools"]} for request in ollama.requests)
    assert "raw__extra_7" in before
    assert "raw__extra_499" in after - before


async def test_all_of_a_long_text_is_read_in_chunks_or_refused_at_once(agent, bridge, ollama):
    words = [f"{'abcdefg'[n % 7] * (n % 5 + 1)}{'hijklmnopqr'[n % 11]}{'stuvwxyz!?-+='[n % 13]}" for n in range(20_000)]
    (bridge.workspace / "long.txt").write_text(
        "".join(" ".join(words[n : n + 9]) + "\n" for n in range(0, 20_000, 9)) + "THE END"
    )
    whole = json.dumps("summarise or review the whole text")
    ollama.script(whole)
    result = await agent("Summarise it.", files=["long.txt"])
    assert (result["status"], result["warnings"]) == ("done", [])
    assert "THE END" in str(ollama.requests[-2])
    assert "Part 3" in str(ollama.requests[-1])
    ollama.script({"content": whole, "prefill": 50 * 10**9})
    result = await agent("Summarise it.", files=["long.txt"])
    assert (result["status"], "minutes" in result["next"], len(ollama.requests)) == ("incomplete", True, 1)


async def test_conversations_slide_and_are_summarised(opened, bridge, ollama):
    bridge.settings["agent"] = {"maxHistoryMessages": 4}
    ollama.otherwise = lambda request: "RECAP" if "Summarise" in request["messages"][-1]["content"] else "Fine."
    async with opened() as core:
        conversation = (await core.ask("turn 0"))["conversation_id"]
        for number in range(1, 6):
            await core.ask(f"turn {number}", conversation_id=conversation)
    said = [message["content"] for message in ollama.requests[-1]["messages"]]
    assert {"RECAP", "turn 4", "turn 5"} <= set(said)
    assert "turn 0" not in said


async def test_templates_are_filled_once(agent, bridge, ollama):
    (bridge.folder / "s.txt").write_text("Tools: {{tools}}")
    (bridge.folder / "u.txt").write_text("<q>{{user_query}}</q>")
    bridge.settings["promptTemplate"] = {"system": "s.txt", "user": "u.txt"}
    bridge.settings["mcpServers"]["raw"]["tools"] = {"echo": {"description": "Parrot."}}
    await agent("a & {{tools}} \\1")
    system, user = ollama.requests[0]["messages"]
    assert "raw__echo(text): Parrot." in system["content"]
    assert user["content"] == "<q>a & {{tools}} \\1</q>"


async def test_the_best_local_model_is_chosen_and_no_cloud_model_unasked(agent, bridge, ollama):
    tools = ["completion", "tools"]
    ollama.models |= {
        "huge:cloud": {"size": "480B", "capabilities": tools},
        "far:latest": {"size": "30B", "capabilities": tools, "tag": {"remote_host": "https://ollama.example"}},
        "embed:latest": {"size": "9B", "capabilities": ["embedding"]},
        "tiny:latest": {"size": "500M", "capabilities": tools},
    }
    assert (await agent())["model"] == "big:latest"
    assert (await agent(model="big"))["model"] == "big:latest"
    for name in ("huge:cloud", "far", "unlisted:7b-cloud"):
        assert "cloud" in (await agent(model=name))["next"]
    missing = (await agent(model="llama9"))["next"]
    assert "big:latest" in missing
    assert "ollama pull llama9" in missing
    bridge.settings["ollama"] = {"aliases": {"smart": "huge:cloud"}}
    assert (await agent(model="smart"))["model"] == "huge:cloud"


@pytest.mark.parametrize(
    "fault", [{"status": 500, "error": "model runner has unexpectedly stopped"}, {"drop": True}, {"seconds": 9}]
)
async def test_falling_back_repeats_no_call(agent, bridge, ollama, fault):
    spare = ScriptedOllama()
    bridge.settings |= {"timeouts": {"ollamaCompletion": 2000}}
    bridge.settings["mcpServers"]["raw"]["autoApprove"] = ["write"]
    ollama.script(calls(call("raw__write", text="once")), fault)
    spare.script(calls(call("raw__write", text="once")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_BASE_URL", f"{ollama.url},{spare.url}")
        result = await agent(allow_writes=True)
    spare.close()
    assert (result["status"], len(bridge.ran("write"))) == ("done", 1)
    assert "Fell back" in result["warnings"][0]


async def test_round_robin_spreads_runs_and_a_conversation_stays(opened, bridge, ollama, monkeypatch):
    other = ScriptedOllama()
    monkeypatch.setenv("OLLAMA_BASE_URL", f"{ollama.url},{other.url}")
    bridge.settings["ollama"] = {"strategy": "round-robin"}
    async with opened() as core:
        first = [await core.ask() for _ in range(4)][0]  # noqa: RUF015 - all four must run
        for _ in range(3):
            await core.ask(conversation_id=first["conversation_id"])
    other.close()
    assert (len(ollama.requests), len(other.requests)) == (5, 2)


async def test_only_a_loaded_model_is_warmed(opened, ollama):
    async with opened() as core:
        await core.runs.warm_up()
        assert not ollama.requests
        ollama.loaded = [{"name": "big:latest"}]
        await core.runs.warm_up()
        await core.ask()
    warming, real = ollama.requests
    assert warming["options"]["num_predict"] == 1
    assert (warming["tools"], warming["messages"][0]) == (real["tools"], real["messages"][0])
