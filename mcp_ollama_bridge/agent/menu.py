"""Lets the model itself choose a tool."""

from collections import Counter

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.page import Page
from mcp_ollama_bridge.ollama.errors import BadTurn

NONE, OTHER = "none", "other"
DESCRIBED = 12
SOURCES = ("general knowledge", "the user's own project or data")


class Menu:
    def __init__(self, desk: Desk, page: Page) -> None:
        self._desk, self._page = desk, page

    async def pick(self, shortlist: list[Offer], rest: list[Offer], optional: bool = True) -> Offer | None:
        """The model can widen the shortlist to `rest`. A long list shows names alone."""
        counts = Counter([NONE, OTHER, *(offer.short_name for offer in shortlist)])
        labels = {offer.short_name if counts[offer.short_name] == 1 else offer.name: offer for offer in shortlist}
        extras = ({OTHER: "Some other tool."} if rest else {}) | ({NONE: "No tool: answer now."} if optional else {})
        lines = [f"{label}: {offer.summary}" for label, offer in labels.items()]
        lines = [", ".join(labels)] if len(labels) > DESCRIBED else lines
        menu = "\n".join([*lines, *(f"{label}: {text}" for label, text in extras.items())])
        choice = await self._page.ask(f"\nTools:\n{menu}\nWhich tool is next?", {"enum": [*labels, *extras]})
        if not isinstance(choice, str) or choice not in labels | extras:
            raise BadTurn("The model did not choose a tool.")
        return await self.pick(rest, []) if choice == OTHER else labels.get(choice)

    async def needs_a_lookup(self, request: str) -> bool:
        if cues.OWN_DATA.search(request):
            return True
        task = f'Request: {request[:1000]}\nIs this about "{SOURCES[0]}" or "{SOURCES[1]}"?'
        messages = [self._page.messages("")[0], {"role": "user", "content": task}]
        return bool(
            await self._desk.voice.structured(messages, {"enum": list(SOURCES)}, self._page.options) != SOURCES[0]
        )
