"""What can be told from the request alone: the paths that it names, its terms, and whether it asks for a change."""

import asyncio
import re
from contextlib import suppress
from functools import cached_property

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.offers import Offer
from mcp_ollama_bridge.agent.terms import STOP_WORDS, stem, terms
from mcp_ollama_bridge.ollama.errors import BadTurn

LONGEST = 4000
ON_FOLDERS = {"directory", "search", "find", "tree", "list"}
TRANSLATE = "Translate the programmer's request into English."
TRANSLATION = {"type": "object", "properties": {"english": {"type": "string"}}, "required": ["english"]}
_LITERAL = re.compile(r'[`"“]([^`"”\n]+)[`"”]|\b([A-Za-z]\w*_\w+|[a-z]+[A-Z]\w+|[A-Z][a-z]+[A-Z]\w+)')


class Brief:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.paths: list[str] = []
        self.missing: list[str] = []
        """What looks like a file, but is not there."""
        self.subject = desk.notebook.question[:LONGEST]
        """The request without its paths."""
        self.english: str | None = None
        """A translation, once one was needed."""

    async def read(self) -> None:
        text, history = self._desk.notebook.question, self._desk.notebook.history
        for offer in self._desk.actions.offers:
            for command in offer.commands:  # a script that is to be run is not a file to read or change
                text = text.replace(command, " ")
        found, self.missing = await asyncio.to_thread(self._desk.places.named_in, text)
        self.paths = list(found)
        if not found and not self.missing and cues.REFERS_BACK.search(text):
            earlier = (self._desk.places.named_in(m["content"])[0] for m in history[::-1][:6] if m["role"] == "user")
            self.paths = list(await asyncio.to_thread(next, filter(None, earlier), {}))
        for spelling in [*found.values(), *self.missing]:
            self.subject = self.subject.replace(spelling, " ")

    async def translate(self) -> None:
        """Tools are described in English, so a request in another language is matched through a translation."""
        words = re.findall(r"[^\W\d_]+", self.subject.lower())
        if self.english is not None or cues.ONLY_ENGLISH.intersection(words):
            return
        vocabulary = {term for offer in self._desk.actions.offers for term in offer.vocabulary}
        strange = [word for word in words if word not in STOP_WORDS and stem(word) not in vocabulary]
        if not all(map(str.isascii, strange)) or len(strange) > max(2, len(words) / 2):
            voice, request = self._desk.voice, self._desk.notebook.question[:500]
            messages = [{"role": "system", "content": TRANSLATE}, {"role": "user", "content": request}]
            self.english = ""
            with suppress(BadTurn):  # in free text, a small model explains the request instead
                reply = await voice.structured(messages, TRANSLATION, voice.model.at_most(150))
                self.english = str(reply.get("english", "")) if isinstance(reply, dict) else ""

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(terms(f"{self.subject} {self.english or ''}")))

    @cached_property
    def globs(self) -> list[str]:
        """For the kinds of file that the request names, as in ".py files" or "YAML files"."""
        named = re.findall(r"(?<!\w)\.(\w+)|\b(\w+) files\b", self.subject.lower())
        endings = {path.rpartition(".")[2] for path in self._desk.places.files} if named else set()
        return [f"**/*.{dotted or plain}" for dotted, plain in named if dotted or plain in endings]

    @cached_property
    def literals(self) -> list[str]:
        """Quoted text and identifiers: what someone would search for."""
        return ["".join(parts) for parts in _LITERAL.findall(self.subject)]

    @property
    def implied_terms(self) -> list[str]:
        text = (self.english or self.subject).lower()
        asked = [term for start, term in cues.IMPLIED.items() if text.startswith(start)]
        return asked + terms("search text" if self.literals else "")

    @property
    def wants_the_latest(self) -> bool:
        return cues.LATEST.search(self.english or self.subject) is not None

    def paths_for(self, offer: Offer) -> list[str]:
        """The paths that a call of this tool may sensibly name."""
        places = self._desk.places
        if offer.writes:
            return self.missing if self.missing and len(offer.path_keys) == 1 else [*self.paths, *self.missing]
        if offer.name_words & ON_FOLDERS and places.root:
            return [path for path in self.paths if places.is_folder(path)] or ["."]
        return self.paths or self._files_like_the_request

    def has_paths_for(self, offer: Offer) -> bool:
        """Left without any path or glob, a small model invents one."""
        if offer.takes_a_glob:
            return bool(self.globs or self.literals or self.missing or cues.BY_NAME.search(self.subject))
        needs_one = self._desk.places.root and set(offer.path_keys) & set(offer.required)
        return not needs_one or bool(self.paths_for(offer))

    @cached_property
    def _files_like_the_request(self) -> list[str]:
        wanted = set(self.terms)
        return [path for path in self._desk.places.files[:5000] if wanted & set(terms(path.rpartition(".")[0]))][:30]

    @property
    def asks_for_a_change(self) -> bool:
        """Permission to write is no request to write: given the chance, a small model writes anyway."""
        text = self.english or self.subject
        return self._desk.wants_changes and bool(cues.CHANGE.search(text)) and not cues.QUESTION.match(text)
