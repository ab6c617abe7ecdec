"""The answer as data, for `output_schema`."""

import json
from collections.abc import Callable

from mcp_ollama_bridge.agent.coercion import coerce
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.types import Answer, Incomplete, Json
from mcp_ollama_bridge.catalogue.validation import Validator, too_deep
from mcp_ollama_bridge.ollama.schemas import grammar, simplify

ATTEMPTS = 3


async def structured_answer(desk: Desk, prompt: Callable[[str], list[Json]], schema: Json) -> Answer:
    """`prompt` builds the messages around an instruction."""
    simple, validator = simplify(schema), Validator(schema)
    instruction = f"Reply with JSON that fits this schema: {json.dumps(simple, ensure_ascii=False)}"
    for _ in range(ATTEMPTS):
        messages = await desk.budget.fitted(lambda: prompt(instruction))  # noqa: B023 - called at once
        data = await desk.voice.structured(messages, grammar(simple))
        data = None if too_deep(data) else coerce(data, simple)
        text, problem = json.dumps(data, ensure_ascii=False), validator.problem(data)
        if problem is None:
            return Answer(text, data)
        instruction += f"\n{text[:500]} is not valid: {problem}."
    raise Incomplete(f"The answer does not fit output_schema ({problem}). Simplify it, or use a larger model.", text)
