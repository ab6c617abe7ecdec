"""The system prompt and the user's templates."""

import re

from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.config.files import read_text
from mcp_ollama_bridge.config.settings import PromptTemplate

_PLACEHOLDER = re.compile(r"\{\{\{?\s*(tools|history|user_query)\s*\}?\}\}")


class Prompts:
    def __init__(self, templates: PromptTemplate) -> None:
        self._system, self._user = (read_text(path) if path else None for path in (templates.system, templates.user))

    def opening(self, default: str, offers: list[Offer], history: list[Json], question: str) -> tuple[list[Json], str]:
        """The messages before the request, and its text. A template with `{{history}}` takes the history in."""
        used = set(_PLACEHOLDER.findall(f"{self._system}{self._user}"))
        values = {"user_query": question}
        if used:
            values["tools"] = "\n".join(f"{o.name}({', '.join(o.parameters)}): {o.summary}" for o in offers)
            values["history"] = "\n".join(f"{message['role']}: {message['content']}" for message in history)

        def fill(template: str) -> str:
            return _PLACEHOLDER.sub(lambda match: values[match[1]], template).strip()

        request = question if self._user is None else fill(self._user)
        if self._user is not None and "user_query" not in used:
            request = f"{request}\n\n{question}"
        system = {"role": "system", "content": default if self._system is None else fill(self._system)}
        return [system, *([] if "history" in used else history)], request
