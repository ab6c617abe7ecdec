"""Decides how much of each result the model sees, so that nothing is ever cut silently."""

import asyncio
import math
from collections.abc import Callable

from mcp_ollama_bridge.agent import cues
from mcp_ollama_bridge.agent.chunks import needs_everything, read_in_chunks
from mcp_ollama_bridge.agent.notebook import Note, Notebook
from mcp_ollama_bridge.agent.terms import terms
from mcp_ollama_bridge.agent.types import Incomplete, Json, Record
from mcp_ollama_bridge.agent.voice import Voice, size
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.ollama.model import estimate_tokens

PROMPT_SHARE, RESULT_SHARE = 0.8, 0.45
EXCERPT_TOKENS, SMALL_EXCERPT_TOKENS, LEAST_TOKENS = 2000, 250, 60
PIECES_A_PAGE = 60


class Budget:
    def __init__(self, voice: Voice, notebook: Notebook, record: Record, deadline: float) -> None:
        self._voice, self._notebook, self._record, self._deadline = voice, notebook, record, deadline
        self._kept: list[Note] = []
        self._tightness = 1.0

    @property
    def _excerpt_tokens(self) -> int:
        model = self._voice.model
        return min(SMALL_EXCERPT_TOKENS if model.small else EXCERPT_TOKENS, int(model.context * RESULT_SHARE))

    async def show_new(self) -> None:
        """Fill in `shown` for the new notes. They share the room; what small ones leave goes to the large ones."""
        notes = [note for note in self._notebook.notes if not note.shown]
        room = int(self._voice.model.context * RESULT_SHARE)
        for count, note in enumerate(sorted(notes, key=lambda note: note.document.tokens)):
            note.shown = await self._shown(note, max(LEAST_TOKENS, room // (len(notes) - count)))
            note.shown = note.shown or ("[an image]" if note.images else "(empty)")
            room -= estimate_tokens(note.shown)
            if note.images and "vision" not in self._voice.model.capabilities:
                note.shown = f"{note.shown}\n[This model cannot see images.]"
                self._record.warn(f"{self._voice.model.name} cannot see images, so one in {note.title} was not read.")

    async def _shown(self, note: Note, room: int) -> str:
        document, tokens = note.document, min(room, self._excerpt_tokens)
        if document.tokens <= min(room, 2 * tokens) or (document.tokens <= room and not self._voice.model.small):
            return document.whole()
        query = self._query(note)
        # "The first line" is a place in the text; "the first line with an error" is words to look for.
        if (
            place := {"first", "last"}.intersection(query)
            if "lin" in query and len(set(query) - cues.QUOTING) <= 2
            else None
        ):
            return self._framed(note, document.end("first" in place, tokens))
        leads = await asyncio.to_thread(document.leads, query)
        if leads and leads[0][1] >= max(1, min(3, len(set(query)) // 2)):
            return await self._excerpt(note, tokens)
        if await asyncio.to_thread(lambda: document.repetitive):
            return self._framed(note, await asyncio.to_thread(document.overview, tokens))
        if document.tokens <= room:
            return document.whole()
        if note.ok and await needs_everything(self._voice, self._notebook.question):
            return await read_in_chunks(self._voice, self._record, note, self._notebook.question, room, self._deadline)
        return await self._excerpt(note, tokens)

    def _query(self, note: Note) -> list[str]:
        own = set(terms(note.title)) if "/" in note.title or "." in note.title else set()  # a file's name is no lead
        return [term for term in terms(self._notebook.question[:4000]) if term not in own]

    async def _excerpt(self, note: Note, tokens: int, query: list[str] | None = None) -> str:
        document, small = note.document, self._voice.model.small

        def work() -> str:
            leads = document.leads(query or self._query(note))
            if not leads:
                return "Nothing matches." if query else document.overview(tokens)
            best = [lead for lead in leads if lead[1] == leads[0][1]]
            text = document.around(
                best if small else leads, tokens, 0 if small and document.repetitive else 2 if small else 8
            )
            return f"{len(best)} lines match best.\n{text}" if len(best) > 5 else text

        return self._framed(note, await asyncio.to_thread(work))

    def _framed(self, note: Note, excerpt: str) -> str:
        if note not in self._kept:
            self._kept.append(note)
        if self._voice.model.small:
            return excerpt
        pages = math.ceil(len(note.document.pieces) / PIECES_A_PAGE)
        how = f"call read_more with result={self._kept.index(note) + 1} and a search, or a page from 1 to {pages}"
        return f"{excerpt}\n[An excerpt. For more, {how}.]"

    @property
    def has_more(self) -> bool:
        return bool(self._kept)

    async def read_more(self, result: int = 0, search: str = "", page: int = 1) -> str:
        if not self._kept or not 0 <= result <= len(self._kept):
            raise Refused(f"There is no such excerpt; there are {len(self._kept)}.")
        note = self._kept[result - 1]
        if terms(search):
            return await self._excerpt(note, self._excerpt_tokens, terms(search))
        return note.document.page((max(page, 1) - 1) * PIECES_A_PAGE, PIECES_A_PAGE) or "That is past the end."

    def tighten(self) -> None:
        """Ollama found the prompt too long, so the estimate runs low for this text."""
        self._tightness *= 0.7
        if self._tightness < 0.1:
            raise self._too_long()

    def _too_long(self) -> Incomplete:
        return Incomplete(
            f"The request does not fit the model's context of {self._voice.model.context} tokens. Put long text in a "
            "file and pass it in `files`, pass fewer files, narrow `tools`, or raise num_ctx."
        )

    async def fitted(self, build: Callable[[], list[Json]], fixed_tokens: int = 0) -> list[Json]:
        """The prompt, after shortening the largest results, and then the history, until it fits."""
        limit = self._voice.model.context * PROMPT_SHARE * self._tightness - fixed_tokens
        shares: dict[Note, int] = {}
        while size(messages := build()) > limit:
            shares = shares or {note: estimate_tokens(note.shown) for note in self._notebook.notes}
            note = max(shares, key=shares.__getitem__, default=None)
            if note and shares[note] > 2 * LEAST_TOKENS:
                shares[note] //= 3
                note.document.forget()
                note.shown = await self._excerpt(note, shares[note])
            elif self._notebook.history:
                del self._notebook.history[:2]
                self._record.warn("The oldest turns of the conversation did not fit the context and were left out.")
            else:
                raise self._too_long()
        return messages

    def report_unread(self) -> None:
        for note in self._kept:
            read, total = note.document.characters_read, len(note.document.text)
            if read < total:
                self._record.warn(f"The model read {read:,} of {total:,} characters of {note.title[:80]}.")
