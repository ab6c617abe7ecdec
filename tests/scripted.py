"""An Ollama that says what it is told to, for faults that a real one cannot give on demand."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(name, /, **arguments):
    return {"function": {"name": name, "arguments": arguments}}


def calls(*items):
    return {"tool_calls": list(items)}


def results(request):
    """What the model was told by tools."""
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


class ScriptedOllama:
    """A turn is text, a dict or a function of the request. The keys of a dict are those of a message, and:
    `status` with `error`, `error` alone for one inside the stream, `done_reason`, `done: False`, `drop`, `seconds`.
    """

    def __init__(self, port=0):
        self.models = {"big:latest": {"size": "8B", "capabilities": ["completion", "tools"]}}
        self.loaded, self.requests, self.turns = [], deque(maxlen=500), deque()
        self.otherwise = "Done."
        self.hung_up = threading.Event()
        handler = type("Handler", (Handler,), {"ollama": self})
        self._server = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 256})(("127.0.0.1", port), handler)
        self._server.handle_error = lambda *_: None
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.closed = False
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *turns):
        self.turns = deque(turns)
        self.requests.clear()

    def close(self):
        self.closed = True
        self._server.shutdown()
        self._server.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, *chunks):
        data = "".join(json.dumps(chunk) + "\n" for chunk in chunks).encode()
        self.wfile.write(f"HTTP/1.1 {status} X\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)

    def do_GET(self):
        tags = [
            {"name": name, "digest": str(model), **model.get("tag", {})} for name, model in self.ollama.models.items()
        ]
        bodies = {"/api/tags": {"models": tags}, "/api/ps": {"models": self.ollama.loaded}}
        self.reply(200, bodies.get(self.path, {"version": "0.24.0"}))

    def do_POST(self):
        ollama = self.ollama
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if ollama.closed:
            self.close_connection = True
        elif self.path == "/api/pull":
            ollama.models[request["model"]] = {"size": "8B", "capabilities": ["completion", "tools"]}
            self.reply(200, {"status": "pulling", "total": 10, "completed": 5}, {"status": "success"})
        elif self.path == "/api/show":
            model = ollama.models[request["model"]]
            info = {"general.architecture": "x", "x.context_length": model.get("context", 32768)}
            details = {"parameter_size": model["size"]}
            self.reply(200, {"capabilities": model["capabilities"], "details": details, "model_info": info})
        else:
            ollama.requests.append(request)
            turn = ollama.turns.popleft() if ollama.turns else ollama.otherwise
            turn = turn(request) if callable(turn) else turn
            self.chat({"content": turn} if isinstance(turn, str) else turn)

    def chat(self, turn):
        if "status" in turn:
            return self.reply(turn["status"], {"error": turn["error"]})
        message = {key: turn[key] for key in ("content", "thinking", "tool_calls") if key in turn}
        stats = {"prompt_eval_count": 100, "prompt_eval_duration": turn.get("prefill", 10**6), "eval_count": 9}
        last = (
            {"error": turn["error"]}
            if "error" in turn
            else {"done": True, "done_reason": turn.get("done_reason", "stop"), **stats}
        )
        chunks = [{"message": message, "done": False}, *([last] if turn.get("done", True) else [])]
        if not (turn.get("seconds") or turn.get("drop")):
            return self.reply(200, *chunks)
        self.close_connection = True
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            until = time.monotonic() + turn.get("seconds", 0)
            while time.monotonic() < until:
                self.wfile.write(b"1\r\n\n\r\n")
                time.sleep(0.05)
            for chunk in chunks[:1] if turn.get("drop") else chunks:
                data = json.dumps(chunk).encode() + b"\n"
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            return self.wfile.write(b"" if turn.get("drop") else b"0\r\n\r\n")
        return self.ollama.hung_up.set()
