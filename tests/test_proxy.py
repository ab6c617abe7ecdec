"""A server behaves through the bridge as it does directly."""

import json
import re
import time

import anyio
import mcp.types as types
import pytest
from mcp.shared.exceptions import MCPError

from tests.harness import eventually, text

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")]
FORM = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}
SAMPLE = {"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}], "maxTokens": 5}


def answering(name, seen=None):
    async def elicit(_, params):
        if seen is not None:
            seen.append(params.message)
        return types.ElicitResult(action="accept", content={"name": name})

    return elicit


async def test_everything_is_relayed(bridge, wire):
    bridge.add()
    logs, progress = [], []

    async def on_log(params):
        logs.append(params.data)

    async def on_progress(done, *_):
        progress.append(done)

    async def sample(*_):
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="sampled"), model="m")

    callbacks = {"elicitation_callback": answering("Ada"), "sampling_callback": sample, "logging_callback": on_log}
    async with bridge.connect(*wire, log_level="info", **callbacks) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"ask_local_model", "raw__echo", "raw__fetch"} <= tools.keys()  # the last is on the second page
        assert not [name for name in tools if name.startswith(("workspace__", "output__"))]
        assert tools["raw__echo"].annotations.read_only_hint
        assert len(tools["ask_local_model"].description.encode()) < 2000
        assert "raw" in tools["ask_local_model"].description

        assert text(await client.call_tool("raw__echo", {"text": "你好 🌍\u2028"})) == "你好 🌍\u2028"
        assert text(await client.call_tool("raw__big", {"size": 10**6, "text": "雪🌍abc"})) == "雪🌍abc" * 10**6
        assert [text(await client.call_tool("raw__count")) for _ in range(2)] == ["1", "2"]
        await client.call_tool("raw__nap", {"seconds": 0.15, "progress": True}, progress_callback=on_progress)
        assert progress[:2] == [0, 1]
        await client.call_tool(
            "raw__notify", {"method": "notifications/message", "params": {"level": "error", "data": "x"}}
        )
        await eventually(lambda: logs == ["x"])
        assert "Ada" in text(await client.call_tool("raw__ask", {"method": "elicitation/create", "params": FORM}))
        assert "sampled" in text(
            await client.call_tool("raw__ask", {"method": "sampling/createMessage", "params": SAMPLE})
        )

        assert [resource.uri for resource in (await client.list_resources()).resources] == ["test://note"]
        assert (await client.read_resource("item://7")).contents[0].text == "a note"
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["raw__greet"]
        assert '"name": "greet"' in (await client.get_prompt("raw__greet")).messages[0].content.text
        completed = await client.complete(types.PromptReference(name="raw__greet"), {"name": "path", "value": ""})
        assert completed.completion.values == ["a"]

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "raw__nap", {"seconds": 20})
            await eventually(lambda: len(bridge.ran("nap")) == 2)
            tasks.cancel_scope.cancel()
        await eventually(lambda: bridge.ran("cancelled"))


async def test_changes_reach_the_client(bridge, wire):
    bridge.add()
    heard = []

    async def on_message(message):
        heard.append(type(message).__name__)

    async with bridge.connect(*wire, message_handler=on_message) as client, anyio.create_task_group() as tasks:

        async def listen(task_status):
            async with client.listen(tools_list_changed=True, resource_subscriptions=["test://note"]) as events:
                task_status.started()
                async for event in events:
                    heard.append(type(event).__name__)

        await client.list_tools()
        await (tasks.start(listen) if wire[1] == "modern" else client.subscribe_resource("test://note"))
        await client.call_tool("raw__grow")
        await client.call_tool(
            "raw__notify", {"method": "notifications/resources/updated", "params": {"uri": "test://note"}}
        )
        await eventually(lambda: "ListChanged" in str(heard) and "ResourceUpdated" in str(heard))
        assert "raw__grown" in [tool.name for tool in (await client.list_tools()).tools]
        tasks.cancel_scope.cancel()


async def test_a_question_goes_only_to_the_client_that_caused_it(bridge):
    bridge.add()
    seen = {"Ada": [], "Bo": []}
    async with (
        bridge.connect("http", elicitation_callback=answering("Ada", seen["Ada"])) as ada,
        bridge.connect("sse", "modern", elicitation_callback=answering("Bo", seen["Bo"])) as bo,
    ):

        async def question(client, name):
            arguments = {"method": "elicitation/create", "params": FORM | {"message": name}}
            assert json.loads(text(await client.call_tool("raw__ask", arguments)))["content"] == {"name": name}

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(bo.call_tool, "raw__nap", {"seconds": 0.5})
            await eventually(lambda: bridge.ran("nap"))
            await question(ada, "Ada")
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(question, ada, "Ada")
                tasks.start_soon(question, bo, "Bo")
    assert seen == {"Ada": ["Ada"] * 6, "Bo": ["Bo"] * 5}


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_odd_servers_do_not_spoil_the_rest(bridge, era):
    odd = [{"name": name, "inputSchema": {}} for name in ("a.b", "a:b", "x" * 80, "ask_local_model", "result")]
    odd += [{"name": "list", "inputSchema": {"properties": []}, "outputSchema": {"type": "array"}}, {"inputSchema": {}}]
    bridge.add("one", {"tools": odd, "failing": ["resources/list"]}, prefix="")
    bridge.add("two", {"noisy": True}, prefix="")
    bridge.add("hung", {"delay": 600})
    bridge.settings["mcpServers"] |= {"gone": {"command": "no-such-program"}, "far": {"url": "http://127.0.0.1:1/mcp"}}
    async with bridge.connect(era=era) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert len(names) == len(set(names)) == 3 + 6 + 17
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,45}", name) for name in names)
        assert {"result", "two__result", "one__ask_local_model"} <= set(names)
        assert text(await client.call_tool("echo", {"text": "hi"})) == "hi"
        assert text(await client.call_tool("babble")) == "{}"
        listed = await client.call_tool("result", {"result": {"content": [], "structuredContent": [1]}})
        assert listed.structured_content == [1] if era == "modern" else text(listed) == "[1]"
    assert "no-such-program" in bridge.log.read_text()


async def test_filters_and_path_policy_cover_tools_resources_and_prompts(bridge):
    inside, outside = bridge.workspace / "a.txt", bridge.folder / "b.txt"
    options = {
        "resources": [inside.as_uri(), outside.as_uri(), "test://private"],
        "completions": ["a.txt", str(outside)],
    }
    bridge.add("raw", options, exclude=["env", "private"], allowedPaths=["${workspaceFolder}"])
    bridge.add("quiet", {"resources": ["quiet://x"]}, expose="agent")
    async with bridge.connect() as client:
        assert not [t for t in (await client.list_tools()).tools if t.name.startswith(("quiet", "raw__env"))]
        for name, arguments in [
            ("raw__env", {}),
            ("quiet__pid", {}),
            ("raw__echo", {"text": 1}),
            ("output__write_file", {}),
        ]:
            assert (await client.call_tool(name, arguments)).is_error
        assert "allowedPaths" in text(await client.call_tool("raw__write", {"text": "", "path": "../b.txt"}))
        assert bridge.ran() == []
        assert [resource.uri for resource in (await client.list_resources()).resources] == [inside.as_uri()]
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["raw__greet"]
        for uri in (outside.as_uri(), "test://private"):
            with pytest.raises(MCPError):
                await client.read_resource(uri)
        with pytest.raises(MCPError, match="allowedPaths"):
            await client.get_prompt("raw__greet", {"path": str(outside)})
        completed = await client.complete(types.PromptReference(name="raw__greet"), {"name": "path", "value": ""})
        assert completed.completion.values == ["a.txt"]


async def test_a_slow_server_is_listed_from_its_last_start(bridge):
    bridge.add(options={"delay": 2})
    async with bridge.connect() as client:
        await client.call_tool("raw__pid")
    async with bridge.connect() as client:
        assert "raw__echo" in [tool.name for tool in (await client.list_tools()).tools]
        listed = time.monotonic()
        await client.call_tool("raw__pid")
        assert time.monotonic() - listed > 0.3  # so the listing came before the server was up


async def test_a_child_gets_proxy_variables_and_no_others(bridge):
    bridge.env |= {"HTTPS_PROXY": "http://127.0.0.1:1", "OLLAMA_API_KEY": "hunter2hunter2", "AWS_SECRET": "x"}
    bridge.add(env={"DEPTH": 3})
    async with bridge.connect() as client:
        env = json.loads(text(await client.call_tool("raw__env")))
    assert (env["HTTPS_PROXY"], env["DEPTH"]) == ("http://127.0.0.1:1", "3")
    assert not {"OLLAMA_API_KEY", "AWS_SECRET"} & env.keys()


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_the_clients_roots_give_the_workspace(bridge, ollama, era):
    del bridge.settings["workspace"]
    bridge.add(env={"PLACE": "${workspaceFolder}"})

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=bridge.workspace.as_uri())])

    async with bridge.connect(era=era, cwd="/", list_roots_callback=roots) as client:
        result = await client.call_tool("ask_local_model", {"prompt": "Title?", "files": ["README.md"]})
        assert "Falcon" in ollama.requests[-1]["messages"][-1]["content"], text(result)
        assert json.loads(text(await client.call_tool("raw__env")))["PLACE"] == str(bridge.workspace)
