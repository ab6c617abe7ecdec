"""A small model's call in the tool format that it learnt. Only there does it know when no tool fits, and it reads
arguments from a request better than under a grammar. The turn is dearer, so it is made at most once in a run."""

from mcp_ollama_bridge.agent import sql
from mcp_ollama_bridge.agent.coercion import coerce
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.rescue import calls_in
from mcp_ollama_bridge.agent.types import Call, Json

REPLY_TOKENS = 160


def takes_values(offer: Offer) -> bool:
    """Whether its arguments come from the request alone, and not from the project's files or tables."""
    return bool(offer.required) and not (offer.path_keys or offer.bound or offer.commands or sql.query_key(offer))


def _meant(named: Offer, offers: list[Offer], keys: set[str]) -> Offer:
    """Between similar tools, arguments that only a rival takes say more than the name."""
    fitting = [offer for offer in offers if set(offer.required) <= keys <= offer.parameters.keys()]
    return fitting[0] if fitting and named not in fitting and set(named.required) <= keys else named


class Trained:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._spent = desk, False
        self._drafts: dict[Offer, Json] = {}

    @property
    def available(self) -> bool:
        """The format has no place for results, so it serves the first call only."""
        return "tools" in self._desk.voice.model.capabilities and not (self._spent or self._desk.notebook.notes)

    async def pick(self, offers: list[Offer]) -> Offer | None:
        desk, self._spent = self._desk, True
        messages = await desk.budget.fitted(self._messages, sum(offer.tokens for offer in offers))
        tools = [offer.definition for offer in offers]
        reply = await desk.voice.chat(messages, options=desk.voice.model.at_most(REPLY_TOKENS), tools=tools)
        functions = [call.get("function") or {} for call in reply.calls]
        calls = [Call(str(f.get("name")), f.get("arguments")) for f in functions] or calls_in(reply.text, bool, [])
        for call in calls:
            if offer := next((offer for offer in offers if offer.name == call.name), None):
                if isinstance(call.arguments, dict) and not reply.cut_off:
                    offer = _meant(offer, offers, set(call.arguments))
                    self._drafts[offer] = coerce(call.arguments, offer.schema)
                return offer
        return None

    def _messages(self) -> list[Json]:
        desk, notebook = self._desk, self._desk.notebook
        messages, request = desk.prompts.opening("", desk.actions.offers, notebook.history, notebook.question)
        return [*(message for message in messages if message["content"]), {"role": "user", "content": request}]

    async def draft(self, offer: Offer) -> Json | None:
        """The arguments that the model gave this tool. They are handed out once, so a retry gets other ones."""
        if takes_values(offer) and self.available:
            await self.pick([offer])
        return self._drafts.pop(offer, None) if takes_values(offer) else None
