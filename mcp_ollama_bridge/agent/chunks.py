"""Goes through all of a text that does not fit the context."""

import math
import time

from mcp_ollama_bridge.agent.document import Document
from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.types import Event, Incomplete, Record
from mcp_ollama_bridge.agent.voice import Voice
from mcp_ollama_bridge.ollama.errors import BadTurn

NOTE_TOKENS = 200
KINDS = {"find a specific fact": False, "summarise or review the whole text": True}


async def needs_everything(voice: Voice, question: str) -> bool:
    options = " or ".join(f'"{kind}"' for kind in KINDS)
    prompt = f"Someone has a long text and this request:\n{question[:1500]}\n\nWhat do they want to do: {options}?"
    try:
        kind = await voice.structured([{"role": "user", "content": prompt}], {"enum": list(KINDS)})
    except BadTurn:
        return False
    return KINDS.get(str(kind), False)


async def read_in_chunks(voice: Voice, record: Record, note: Note, question: str, room: int, deadline: float) -> str:
    """Notes on every part of the text, themselves condensed until they fit in `room`."""
    document, chunk_tokens = note.document, int(voice.model.context * 0.4)
    while True:
        count = math.ceil(document.tokens / chunk_tokens)
        notes: list[str] = []
        for number, chunk in enumerate(document.chunks(chunk_tokens), 1):
            model, left = voice.model, max(1, count - number + 1)
            seconds = left * (
                chunk_tokens / (model.prefill_speed or 1000) + NOTE_TOKENS / 2 / (model.generation_speed or 50)
            )
            if seconds > deadline - time.monotonic():
                raise Incomplete(
                    f"Reading all of {note.title[:80]} would take about {math.ceil(seconds / 60)} minutes, more than "
                    "timeouts.run allows. Ask about a specific part, pass less, or raise that limit.",
                    "\n".join(notes),
                )
            record.emit(Event("status", f"Reading part {number} of {max(count, number)}, about {seconds:.0f} s left"))
            task = (
                f"{chunk}\n\nThat is one part of a long text. Note briefly what it holds for this request: {question}"
            )
            reply = await voice.chat([{"role": "user", "content": task}], options=model.at_most(NOTE_TOKENS))
            notes.append(f"Part {number}: {reply.text.strip()}")
            record.partial = "\n".join(notes)
        shorter = Document("\n".join(notes))
        if shorter.tokens <= room or shorter.tokens >= document.tokens:
            return f"Notes on the whole text:\n{shorter.text}"
        document = shorter
