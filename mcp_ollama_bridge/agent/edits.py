"""Text replacement for a small model, which cannot quote exactly: it is given the line, and rewrites only that."""

import re

from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.page import Page
from mcp_ollama_bridge.agent.terms import terms
from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.catalogue.paths import words_of
from mcp_ollama_bridge.ollama.errors import BadTurn

MAX_LINES = 20


def replacement_keys(schema: Json) -> tuple[str | None, str, str] | None:
    """The arguments for the old and the new text, after the list that holds them if there is one."""
    properties: Json = schema.get("properties", {})
    for holder, keys in [
        (None, properties),
        *((k, r.get("items", {}).get("properties", {})) for k, r in properties.items()),
    ]:
        old, new = ([key for key in keys if word in words_of(key)] for word in ("old", "new"))
        if old and new and "path" not in words_of(old[0]):
            return holder, old[0], new[0]
    return None


def in_the_old_style(old: str, new: str) -> str:
    """The new words with the old line's quotes and spacing, which a small model drops or doubles."""
    new = new.strip(" ").rstrip(",;")
    before, after = re.split(r"(\w+)", old), re.split(r"(\w+)", new)
    style = str.maketrans("", "", " \"'")
    if [part.translate(style) for part in before[::2]] != [part.translate(style) for part in after[::2]]:
        return new if "  " in old else re.sub(r"(?<=\S) {2,}", " ", new)
    if before[1::2] != after[1::2]:
        after[::2] = before[::2]
    return "".join(after)


async def replacement(page: Page, schema: Json, files: list[Note], query: list[str]) -> tuple[str, Json] | None:
    """The file to change and the arguments that say how; None if no line suggests itself."""
    # Indentation and a closing comma stay out, so that the model cannot lose them.
    lines = {line.strip().rstrip(",;"): note for note in files for line in note.shown.splitlines()}
    unique = [line for line, note in lines.items() if line and note.document.text.count(line) == 1]
    scores = {line: len(set(query) & set(terms(line))) for line in unique}
    best = [line for line in unique if scores[line] == max(scores.values())][:MAX_LINES]
    if not best or not (keys := replacement_keys(schema)):
        return None
    grammar = {
        "type": "object",
        "properties": {"old": {"enum": best}, "new": {"type": "string"}},
        "required": ["old", "new"],
    }
    edit = await page.ask("Write the line as it should be after this change.", grammar, "Request: ")
    if not isinstance(edit, dict) or edit.get("old") not in best or edit.get("new") in (None, edit["old"]):
        raise BadTurn("The model proposed no change.")
    holder, old, new = keys
    pair = {old: edit["old"], new: in_the_old_style(edit["old"], str(edit["new"]))}
    return lines[edit["old"]].title, {holder: [pair]} if holder else pair
