"""Looks before the model is asked: a read-only call costs milliseconds, and a model's turn costs seconds."""

import asyncio

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.brief import Brief
from mcp_ollama_bridge.agent.coercion import kinds
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.terms import occurs, terms
from mcp_ollama_bridge.agent.types import Call

MAX_NAMED, MAX_FOLLOWED, MAX_HOPS = 6, 24, 2
READING, LISTING = {"read", "cat", "view"}, {"list", "ls"}
OTHER_READING = {"media", "image", "multiple", "pdf", "lines", "binary"}


class Scout:
    def __init__(self, desk: Desk, brief: Brief) -> None:
        self._desk, self._brief = desk, brief
        self.finding = ""
        """Where a lead ended, to be said once more: with two files in view, a small model loses track."""

    async def open_named(self) -> None:
        """Read the files and list the folders that the request names."""
        desk, brief = self._desk, self._brief
        seen = {note.title for note in desk.notebook.attachments}
        absent = [] if desk.wants_changes else [path for path in brief.missing if "/" in path]
        if notes := await self._open([path for path in [*brief.paths, *absent] if path not in seen][:MAX_NAMED]):
            await desk.write_down(notes)

    def open_terms(self) -> list[str]:
        """The request's terms that nothing seen so far contains."""
        seen = "\n".join(f"{note.title}\n{note.shown}" for note in self._desk.notebook.facts).lower()
        return [term for term in self._brief.terms if not occurs(term, seen)]

    def mentioned(self, note: Note) -> dict[str, str]:
        """The files that a result points to, each with the line that does."""
        places = self._desk.places
        found: dict[str, str] = {}
        for line in filter(str.strip, note.shown.splitlines()[:200]):
            paths = [f"{note.title}/{line.split()[-1]}"] if places.is_folder(note.title) else places.named_in(line)[0]
            found |= {path: line for path in paths if places.exists(path) and path != note.title}
        # Only files that a search would see: a pointer is no licence to open a secret or an ignored file.
        visible = set(places.files) if found else set()
        return {path: line for path, line in found.items() if path in visible}

    async def follow_leads(self) -> None:
        """Open what the latest results point to, and keep what has the terms that the request still lacks."""
        notebook = self._desk.notebook
        for _ in range(MAX_HOPS):
            wanted, known = self.open_terms(), {note.title for note in notebook.notes}
            latest = [note for turn in notebook.turns[-1:] for note in turn if note.ok and not note.wrote]
            pointed = await asyncio.to_thread(list, map(self.mentioned, latest if wanted else []))
            leads = {path: line for lines in pointed for path, line in lines.items() if path not in known}
            if not 0 < len(leads) <= MAX_FOLLOWED:
                return
            notes = [note for note in await self._open(list(leads)) if note.ok]
            scores = [sum(occurs(term, note.document.text.lower()) for term in wanted) for note in notes]
            if described := 2 * max(scores, default=0) < len(wanted):
                if self._brief.paths or "fil" not in self._brief.terms or cues.ABOUT_CONTENT.isdisjoint(wanted):
                    return
                # It asks what is in a file that it describes: take the one whose line fits the description.
                scores = [len(set(terms(leads[note.title])) & set(self._brief.terms)) for note in notes]
            best = [note for note, score in zip(notes, scores, strict=True) if score == max(scores)]
            if not 0 < len(best) <= 2:
                return
            for note in latest:
                note.superseded = described or self._desk.places.is_folder(note.title)
            await self._desk.write_down(best)
            hits = [line.strip() for line in best[0].shown.splitlines() if any(occurs(t, line.lower()) for t in wanted)]
            self.finding = f"That file is {best[0].title}. Quote from it." if described else ""
            if not described and len(best) == len(hits) == 1:
                self.finding = f'{best[0].title} says "{hits[0]}".'

    def _taking_a_path(self, verbs: set[str]) -> Offer | None:
        fitting = [
            offer
            for offer in self._desk.actions.offers
            if offer.harmless and offer.name_words & verbs and not offer.name_words & OTHER_READING
            and len(offer.path_keys) == 1 and set(offer.required) <= set(offer.path_keys)
            and kinds(offer.parameters[offer.path_keys[0]]) == {"string"}
        ]  # fmt: skip
        return min(fitting, key=lambda offer: len(offer.short_name), default=None)

    async def _open(self, paths: list[str]) -> list[Note]:
        offers = {
            path: self._taking_a_path(LISTING if self._desk.places.is_folder(path) else READING) for path in paths
        }
        calls = {path: Call(offer.name, {offer.path_keys[0]: path}) for path, offer in offers.items() if offer}
        notes = await asyncio.gather(*map(self._desk.actions.guess, calls.values()))
        for path, note in zip(calls, notes, strict=True):
            note.title = path
        return [note for note in notes if not note.repeat]
