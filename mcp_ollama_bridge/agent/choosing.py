"""Chooses the next tool, or none. A capable model picks from a shortlist; for a small one, evidence decides."""

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.brief import Brief
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.edits import replacement_keys
from mcp_ollama_bridge.agent.matching import Match, can_be_filled, matches, probe
from mcp_ollama_bridge.agent.menu import DESCRIBED, Menu
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.scout import Scout
from mcp_ollama_bridge.agent.sql import Databases, query_key
from mcp_ollama_bridge.agent.terms import terms
from mcp_ollama_bridge.agent.trained import Trained, takes_values
from mcp_ollama_bridge.agent.types import Call, Incomplete

FEW = 5
NEAR_ENOUGH, RIVAL, TIED = 0.6, 0.8, 0.95
NO_QUERY = "The model could not write a query that works. Give it one, or use a larger model."


class Chooser:
    def __init__(
        self, desk: Desk, brief: Brief, scout: Scout, databases: Databases, menu: Menu, trained: Trained
    ) -> None:
        self._desk, self._brief, self._scout, self._databases = desk, brief, scout, databases
        self._menu, self._trained = menu, trained
        self._last: Offer | None = None

    async def choose(self) -> Offer | None:
        offers = [offer for offer in self._desk.actions.offers if self._is_open(offer)]
        if offers and self._desk.voice.model.small:
            self._last = await self._by_evidence(offers)
            return self._last
        ranking = [match.offer for match in matches(offers, self._brief.terms, {}) if match.score][:DESCRIBED]
        shortlist = ranking if ranking and len(offers) > DESCRIBED else offers
        return await self._menu.pick(shortlist, [o for o in offers if o not in shortlist]) if offers else None

    def _is_open(self, offer: Offer) -> bool:
        """A tool that failed twice is out, and so is one that can only give the same result again."""
        desk = self._desk
        if offer.name == "read_more":
            return desk.budget.has_more and not desk.voice.model.small
        notes = [note for note in desk.notebook.notes if note.call.name == offer.name]
        spent = any(note.repeat for note in notes) or (
            not offer.parameters and desk.notebook.earlier(Call(offer.name, {}))
        )
        return not spent and sum(not note.ok for note in notes) < 2

    async def _by_evidence(self, offers: list[Offer]) -> Offer | None:
        notes, reading = self._desk.notebook.notes, [offer for offer in offers if not offer.writes]
        if self._last and notes and not (notes[-1].ok or notes[-1].denied):
            if self._last in offers:
                return self._last  # once more, with the error in view
            if query_key(self._last):  # left to answer, a small model makes up what the query would have returned
                raise Incomplete(NO_QUERY, next(note for note in reversed(notes) if not note.repeat).document.text)
        if any(note.wrote or note.denied for note in notes if note.call.name not in [o.name for o in reading]):
            return None
        if self._desk.wants_changes or not notes:
            await self._brief.translate()
        looked = any(note.ok for note in notes) or (notes and self._last is None)
        if looked and notes[-1].ok and (offer := self._follow_up(reading)):
            return offer
        if self._brief.asks_for_a_change and (writing := [offer for offer in offers if offer.writes]):
            return await self._change(writing)
        return None if looked else await self._first_look(reading)

    def _follow_up(self, offers: list[Offer]) -> Offer | None:
        """A tool that is about what the results leave open, and that needs nothing made up."""
        used = {note.call.name for note in self._desk.notebook.notes}
        ready = [o for o in offers if o.name not in used and (o.commands or set(o.required) <= set(o.path_keys))]
        ready = [offer for offer in ready if offer.commands or not self._brief.asks_for_a_change]
        wanted = [term for term in self._scout.open_terms() if term not in {*cues.ABOUT_CONTENT, "first"}]
        found = matches([offer for offer in ready if not offer.name_words & {"read", "list"}], wanted, {})[:1]
        return next((m.offer for m in found if m.convincing and m.offer.headline_terms.intersection(wanted)), None)

    async def _change(self, offers: list[Offer]) -> Offer | None:
        brief, places = self._brief, self._desk.places
        if brief.missing or any(not places.is_folder(path) for path in brief.paths):
            editing = [] if brief.missing else [o for o in offers if o.path_keys and replacement_keys(o.schema)]
            writing = [offer for offer in offers if offer.path_keys and "content" in offer.parameters]
            # "Delete a.txt" is about the file as a whole, and "delete the title in a.txt" is an edit.
            said = [term for term in brief.terms if term not in ("fil", "folder")]
            verb = cues.WHOLE_FILE.get(said[0]) if len(said) == 1 or said[:1] == ["commit"] else None
            fitting = [offer for offer in offers if verb in offer.name_terms] if verb else editing or writing
            return matches(fitting, brief.terms, {})[0].offer if fitting else None
        found = await self._databases.tool_for(offers, brief.terms, changing=True)
        return found or await self._decided(matches(offers, brief.terms, {})) or await self._asked(offers, [])

    async def _first_look(self, offers: list[Offer]) -> Offer | None:
        # The words of another language match no tool, and would make every match look partial.
        query = terms(self._brief.english) if self._brief.english else self._brief.terms
        known = f"{self._brief.subject} {self._desk.notebook.history}"
        offers = [offer for offer in offers if can_be_filled(offer, known) and self._brief.has_paths_for(offer)]
        query += self._brief.implied_terms
        if self._brief.globs and (finder := next((offer for offer in offers if offer.takes_a_glob), None)):
            return finder
        ranking = matches(offers, query, await probe(self._desk.actions, offers, query) if len(offers) > FEW else {})
        table_tool = await self._databases.tool_for(offers, self._brief.terms, changing=False)
        if table_tool and any(m.offer.server == table_tool.server or not m.convincing for m in ranking[:2]):
            return table_tool
        if 0 < len(offers) <= FEW and takes_values(ranking[0].offer) and self._trained.available:
            # The turn that writes the arguments can also decline, or prefer a close rival.
            return await self._trained.pick([m.offer for m in ranking if m.score >= RIVAL * ranking[0].score])
        return await self._decided(ranking) or await self._asked(offers, ranking)

    async def _decided(self, ranking: list[Match]) -> Offer | None:
        close = [match for match in ranking if match.convincing and match.score >= NEAR_ENOUGH * ranking[0].score]
        tied = [match.offer for match in close if match.score >= TIED * close[0].score][:FEW]
        return await self._menu.pick(tied, [], optional=False) if tied[1:] else next(iter(tied), None)

    async def _asked(self, offers: list[Offer], ranking: list[Match]) -> Offer | None:
        shortlist = [match.offer for match in ranking[:FEW] if match.score]
        if not offers:
            return None
        if len(offers) <= FEW and self._trained.available:
            return await self._trained.pick(shortlist or offers)
        request = self._brief.english or self._brief.subject
        if len(offers) > FEW and not (self._brief.asks_for_a_change or await self._menu.needs_a_lookup(request)):
            return None
        return await self._menu.pick(
            shortlist or offers, [offer for offer in offers if shortlist and offer not in shortlist]
        )
