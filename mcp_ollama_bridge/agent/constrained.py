"""Tool calls under a grammar, which any model can make: first the tool is chosen, then its arguments are filled in."""

from mcp_ollama_bridge.agent import sql
from mcp_ollama_bridge.agent.brief import Brief
from mcp_ollama_bridge.agent.choosing import Chooser
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.filling import Filler
from mcp_ollama_bridge.agent.menu import Menu
from mcp_ollama_bridge.agent.page import Page
from mcp_ollama_bridge.agent.scout import Scout
from mcp_ollama_bridge.agent.structured import structured_answer
from mcp_ollama_bridge.agent.trained import Trained
from mcp_ollama_bridge.agent.types import Answer, Call, Incomplete
from mcp_ollama_bridge.ollama.errors import BadTurn

AFTER_A_WRITE = "That is done. Say in a few words what was done."


class Constrained:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._brief, self._page = desk, Brief(desk), Page(desk)
        self._scout, databases, trained = Scout(desk, self._brief), sql.Databases(desk.actions), Trained(desk)
        self._chooser = Chooser(desk, self._brief, self._scout, databases, Menu(desk, self._page), trained)
        self._filler = Filler(desk, self._brief, databases, self._page, trained)
        self._begun = False

    async def next_move(self) -> list[Call] | Answer:
        if not self._begun:
            self._begun = True
            await self._brief.read()
            await self._scout.open_named()
        if self._desk.voice.model.small and not self._brief.asks_for_a_change:
            await self._scout.follow_leads()
        if offer := await self._chooser.choose():
            return [Call(offer.name, await self._filler.arguments(offer))]
        return await self.answer()

    async def answer(self, draft: str = "") -> Answer:
        """In free text: inside a JSON string, a small model's answer is often empty or cut short."""
        desk, page = self._desk, self._page
        if desk.output_schema is not None:
            lead = f"Your answer was: {draft}\n\n" if draft else ""
            return await structured_answer(desk, lambda text: page.messages(lead + text), desk.output_schema)
        facts = desk.notebook.facts if desk.voice.model.small else []
        if facts and all(note.empty for note in facts):  # asked to say so, a small model makes up a value
            return Answer(f"There is no match: {facts[-1].title} returned nothing.")
        if not desk.wants_changes and (number := sql.computed(facts)):
            return Answer(number)
        restated = f"({self._brief.english})" if self._brief.english and facts else ""
        cue = AFTER_A_WRITE if any(note.wrote for note in facts) else self._scout.finding or restated
        messages = await page.fitted(cue)
        reply = await desk.voice.chat(messages, aloud=True, options=page.options)
        if not reply.text.strip():
            raise BadTurn("The model gave an empty answer.")
        if reply.cut_off:
            raise Incomplete.cut_off(reply.text)
        return Answer(reply.text.strip())

    def retry(self) -> None:
        self._page.retries += 1

    async def warm_up(self) -> None:
        await self._desk.voice.chat(self._page.messages(""), options={"num_predict": 1})
