"""How well each tool fits a request. For a small model this beats asking it."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from mcp_ollama_bridge.agent.actions import Actions
from mcp_ollama_bridge.agent.coercion import kinds
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.terms import bm25, numbers, terms
from mcp_ollama_bridge.agent.types import Call

MAX_PROBES, PROBED_SERVERS = 10, 3
ENOUGH_TERMS = 3


@dataclass(frozen=True)
class Match:
    offer: Offer
    score: float
    convincing: bool
    """It covers enough of the request to be called without asking whether any tool is needed."""


def can_be_filled(offer: Offer, known: str) -> bool:
    """A model that lacks the numbers which a tool requires makes them up, which is right only if it knows them, as
    it may when the request spells out the tool's name."""
    if len(offer.name_terms.intersection(terms(known))) > 1:
        return True
    numeric = [key for key in offer.required if kinds(offer.parameters[key]) in ({"integer"}, {"number"})]
    return len(numbers(known)) >= min(len(numeric), 1 + len(numeric) // 2)


async def probe(actions: Actions, offers: list[Offer], query: list[str]) -> dict[Offer, set[str]]:
    """The terms in what harmless tools without arguments return, which often says more than their descriptions."""
    ranking = [match.offer for match in matches(offers, query, {})]
    cheap = [offer for offer in ranking if offer.harmless and not offer.required and not offer.path_keys[1:]]
    servers = list(dict.fromkeys(offer.server for offer in cheap))[:PROBED_SERVERS]
    cheap = sorted(cheap, key=lambda offer: offer.server not in servers)[:MAX_PROBES]
    notes = await asyncio.gather(*(actions.guess(Call(offer.name, {})) for offer in cheap))
    return {offer: set(terms(note.document.text[:2000])) for offer, note in zip(cheap, notes, strict=True) if note.ok}


def matches(offers: list[Offer], query: list[str], probed: dict[Offer, set[str]]) -> list[Match]:
    """Best first."""
    wanted = {term for term in query if not term.isdigit()}
    documents = [o.vocabulary + Counter(probed[o] & wanted) if o in probed else o.vocabulary for o in offers]
    found = []
    for offer, document, score in zip(offers, documents, bm25(sorted(wanted), documents), strict=True):
        shared = len(wanted & document.keys())
        # Where nothing has to be made up, a wrong guess costs little.
        least = 1 if offer in probed else max(1, min(ENOUGH_TERMS, len(wanted) / 2))
        found.append(Match(offer, score, shared >= least))
    return sorted(found, key=lambda match: -match.score)
