"""Answers a request that was made before from a file. At temperature 0 the reply would be the same, only later.

The count of tokens that the model would have had to read afresh stands in for time.
"""

import hashlib
import json
import os.path
import re
from dataclasses import asdict

from benchmarks.common import toolchain
from mcp_ollama_bridge.ollama.host import Host, Reply

cost = {"read": 0.0, "written": 0}


def install():
    file, real, previous = toolchain.CACHE / "replies.jsonl", Host.chat, [""]
    known = dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}

    async def chat(self, body, *args):
        key = hashlib.sha256(re.sub(r"/tmp\w+/shop", "", json.dumps(body)).encode()).hexdigest()
        if key not in known:
            known[key] = asdict(await real(self, body, *args))
            with file.open("a") as stream:
                print(json.dumps([key, known[key]]), file=stream)
        reply, prompt = Reply(**known[key]), json.dumps([body.get("tools"), body["messages"]])
        fresh = 1 - len(os.path.commonprefix([prompt, previous[0]])) / len(prompt)  # noqa: RUF071 - these are no paths
        cost["read"] += fresh * reply.stats.get("prompt_eval_count", 0)
        cost["written"] += reply.stats.get("eval_count", 0)
        previous[0] = prompt
        return reply

    Host.chat = chat
