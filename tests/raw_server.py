"""A legacy stdio MCP server without the SDK: it starts at once, and can misbehave in ways that the SDK forbids.

Its first argument is a JSON object of options. Each call is appended to the file `journal`.
"""

import json
import os
import subprocess
import sys
import threading
import time

options = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
READS, WRITES = {"readOnlyHint": True}, {"readOnlyHint": False}
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
lock, answers, state, call_ids = threading.Lock(), {}, {"count": 0}, set()


def tool(name, hints, description="", required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        **({"annotations": hints} if hints else {}),
    }


TOOLS = options.get("tools") or [
    tool("echo", READS, "Echo text back.", ["text"], text=TEXT),
    tool(
        "typed",
        READS,
        tags={"type": "array", "items": TEXT},
        count={"type": "integer"},
        flag={"type": "boolean"},
        code=TEXT,
    ),
    tool("big", READS, size=NUMBER, text=TEXT),
    tool("result", READS, result={"type": "object"}),
    tool("nap", READS, seconds=NUMBER, progress={"type": "boolean"}),
    tool("count", READS),
    tool("pid", READS),
    tool("env", READS),
    tool("ask", READS, method=TEXT, params={"type": "object"}),
    tool("notify", READS, method=TEXT, params={"type": "object"}),
    tool("grow", READS),
    tool("die_once", READS),
    tool("write", WRITES, "Write a note.", ["text"], text=TEXT, path=TEXT, seconds=NUMBER),
    tool("crash", WRITES),
    tool("babble", WRITES),
    tool("plain", None, text=TEXT),
    tool("fetch", READS | {"openWorldHint": True}, url=TEXT),
]
TOOLS += [tool(f"extra_{n}", READS, f"Look up record kind{n}.", text=TEXT) for n in range(options.get("extra", 0))]
RESOURCES = [{"uri": uri, "name": uri.rpartition("/")[2]} for uri in options.get("resources", ["test://note"])]


def send(**message):
    with lock:
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        sys.stdout.buffer.flush()


def journal(entry):
    if "journal" in options:
        with open(options["journal"], "a") as file:  # noqa: PTH123 - importing pathlib would slow the start
            file.write(json.dumps(entry) + "\n")


def run_tool(request_id, params):
    name, arguments = params["name"], params.get("arguments", {})
    if name == "result":
        return arguments["result"]
    if name == "big":
        return arguments.get("text", "x") * int(arguments["size"])
    if name == "count":
        state["count"] += 1
    for step in range(int(arguments.get("seconds", 0) * 20)):
        time.sleep(0.05)
        if arguments.get("progress") and "_meta" in params:
            send(
                method="notifications/progress",
                params={"progressToken": params["_meta"]["progressToken"], "progress": step},
            )
    if name == "ask":
        key = f"q{request_id}"
        send(id=key, method=arguments["method"], params=arguments.get("params", {}))
        while key not in answers:
            time.sleep(0.005)
        return json.dumps(answers.pop(key))
    if name == "notify":
        send(method=arguments["method"], params=arguments.get("params", {}))
        time.sleep(0.05)
    if name == "grow":
        TOOLS.append(tool("grown", READS))
        send(method="notifications/tools/list_changed")
    if name == "babble":
        with lock:
            os.write(1, b'\xff{"jsonrpc": nonsense\n[1]\n{"jsonrpc":"2.0","id":"nobody","result":{}}\n')
    if name == "crash" or (name == "die_once" and not os.path.exists(options["journal"] + ".died")):  # noqa: PTH110
        os.close(os.open(options.get("journal", os.devnull) + ".died", os.O_CREAT))
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    known = {"echo": arguments.get("text"), "count": str(state["count"]), "pid": str(os.getpid())}
    return known.get(name) or json.dumps(dict(os.environ) if name == "env" else arguments, ensure_ascii=False)


def answer(request):
    method, params = request["method"], request.get("params") or {}
    if method == "initialize":
        capabilities = {"tools": {}, "prompts": {}, "completions": {}, "resources": {"subscribe": True}, "logging": {}}
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": capabilities,
            "serverInfo": {"name": "raw", "version": "1"},
        }
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        return {
            "tools": TOOLS[start : start + 10],
            **({"nextCursor": str(start + 10)} if start + 10 < len(TOOLS) else {}),
        }
    if method == "tools/call":
        journal([params["name"], params.get("arguments", {})])
        value = run_tool(request["id"], params)
        return {"content": [{"type": "text", "text": value}]} if isinstance(value, str) else value
    if method == "resources/read":
        return {
            "contents": [{"uri": params["uri"], "text": options.get("resource", "a note") * options.get("times", 1)}]
        }
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": json.dumps(params)}}]}
    if method.endswith("subscribe"):
        journal([method, params])
        return {}
    return {
        "resources/list": {"resources": RESOURCES},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "item://{id}", "name": "item"}]},
        "prompts/list": {"prompts": [{"name": "greet", "arguments": [{"name": "path"}]}]},
        "completion/complete": {"completion": {"values": options.get("completions", ["a"])}},
        "ping": {},
        "logging/setLevel": {},
    }.get(method)


def serve(request):
    result = None if request["method"] in options.get("failing", []) else answer(request)
    send(id=request["id"], **({"error": {"code": -32601, "message": "no"}} if result is None else {"result": result}))


if options.get("noisy"):
    print("Welcome to the raw server!", flush=True)
    sys.stderr.write("chatter\n" * 200_000)
if options.get("grandchild"):
    subprocess.Popen(
        [sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=options["grandchild"] == "apart"
    )
time.sleep(options.get("delay", 0))
for line in sys.stdin.buffer:
    message = json.loads(line)
    if message.get("method") == "tools/call":
        call_ids.add(message["id"])
    if "method" not in message:
        answers[message["id"]] = message.get("result") or message["error"]
    elif "id" not in message:
        # A listing is cancelled too if the bridge stops while it is under way, and that is no call.
        if message["method"] == "notifications/cancelled" and message["params"]["requestId"] in call_ids:
            journal(["cancelled", {}])
    elif (message.get("params") or {}).get("name") in ("nap", "ask", "write"):
        threading.Thread(target=serve, args=(message,), daemon=True).start()
    else:
        serve(message)
time.sleep(options.get("linger", 0))
