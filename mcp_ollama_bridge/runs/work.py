"""Sets up the agent for one request and sees it through."""

import asyncio
import time
from dataclasses import dataclass

from mcp_ollama_bridge.agent.actions import Actions, render
from mcp_ollama_bridge.agent.budget import Budget
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.loop import Loop
from mcp_ollama_bridge.agent.notebook import Notebook
from mcp_ollama_bridge.agent.offers import Offer, is_deprecated, offer_of
from mcp_ollama_bridge.agent.places import Places
from mcp_ollama_bridge.agent.prompts import Prompts
from mcp_ollama_bridge.agent.types import Answer, BadRequest, Event, Json, Record
from mcp_ollama_bridge.agent.voice import Voice
from mcp_ollama_bridge.catalogue.catalogue import Catalogue
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.catalogue.gate import Gate, Origin
from mcp_ollama_bridge.catalogue.library import Library
from mcp_ollama_bridge.catalogue.names import matches
from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.ollama.errors import OllamaError
from mcp_ollama_bridge.runs.conversation import Conversation
from mcp_ollama_bridge.runs.files import OutputFile, attach
from mcp_ollama_bridge.runs.request import Ask

SERVER_PATIENCE_SECONDS = 20
READ_MORE = {"result": {"type": "integer"}, "search": {"type": "string"}, "page": {"type": "integer"}}


@dataclass
class Workshop:
    settings: Settings
    catalogue: Catalogue
    gate: Gate
    library: Library
    prompts: Prompts

    async def ready(self, record: Record) -> None:
        await self.catalogue.started(seconds=SERVER_PATIENCE_SECONDS)
        await self.library.loaded(seconds=0)
        for problem in self.catalogue.problems:
            record.warn(problem[:300])
        for server in self.catalogue.servers.values():
            if server.lane.link is None and not server.lane.error:
                record.warn(f'The server "{server.name}" was still starting.')

    def desk(self, ask: Ask, history: list[Json], voice: Voice, origin: Origin, record: Record) -> Desk:
        assert origin.consent
        workspace, notebook = self.catalogue.workspace, Notebook(ask.prompt, history)
        tools = [tool for tool in self.catalogue.tools.values() if origin.consent.may_choose(tool)]
        if ask.tools and not tools:
            servers = ", ".join(sorted({f"{t.server.name}__*" for t in self.catalogue.tools.values() if t.for_agent}))
            raise BadRequest(f"tools: none that this run may use matches. Try allow_writes, or one of: {servers}.")
        asked_for = {tool.name for tool in tools if tool.name in ask.tools or tool.own_name in ask.tools}
        offers = [offer_of(tool, workspace) for tool in tools if tool.name in asked_for or not is_deprecated(tool)]
        places = Places(workspace)
        budget = Budget(voice, notebook, record, time.monotonic() + self.settings.timeouts.run / 1000)
        if offers or ask.files:
            description = "Search or page through a result of which you saw an excerpt."
            offers.append(
                Offer("read_more", description, {"type": "object", "properties": READ_MORE}, handler=budget.read_more)
            )
        if not ask.tools or matches("read_resource", ask.tools):
            offers += self._resource_offers(origin)
        actions = Actions(self.gate, origin, offers, places, notebook, record)
        wants_changes = ask.allow_writes and not ask.output_file
        return Desk(
            voice, notebook, actions, budget, places, self.prompts, record, wants_changes, ask.output_schema or None
        )

    async def work(self, ask: Ask, conversation: Conversation, voice: Voice, origin: Origin, record: Record) -> Answer:
        output = await asyncio.to_thread(OutputFile, self.catalogue, ask.output_file) if ask.output_file else None
        desk = self.desk(ask, [], voice, origin, record)
        if ask.files:
            await attach(desk, self.catalogue, ask.files)
        await voice.next_model()
        record.emit(Event("status", f"{voice.model.name} is working"))
        try:
            await conversation.condense(voice, self.settings.agent.max_history_messages)
        except OllamaError as error:
            await voice.next_model(error)
        desk.notebook.history = conversation.history
        try:
            answer = await Loop(desk, self.settings.agent).run()
        finally:
            desk.budget.report_unread()
            conversation.model = voice.model
        conversation.add(ask.prompt, answer.text)
        return Answer(await output.write(desk, answer.text)) if output else answer

    def _resource_offers(self, origin: Origin) -> list[Offer]:
        known = [*self.library.index("resources"), *self.library.index("resourceTemplates")]

        async def read(uri: str) -> str:
            consent = origin.consent
            assert consent
            # A URI that the model makes up for a server that reaches the open world could carry local data out.
            leaky = {tool.server for tool in self.catalogue.tools.values() if tool.may_leak}
            risky = uri not in known and any(server in leaky for server, _ in await self.library.owners(uri))
            if risky and consent.has_local_data and await consent.ask("read_resource", {"uri": uri}) == "deny":
                raise Refused("The user denied reading this resource.")
            result = await self.library.read({"uri": uri}, origin)
            consent.has_local_data = True
            return render(result)[0]

        schema = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
        description = f"Read a resource by its URI. Known: {', '.join(known[:20])}"
        return [Offer("read_resource", description, schema, handler=read)] if known else []
