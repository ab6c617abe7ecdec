"""Warns of what an answer claims without support."""

import re

from mcp_ollama_bridge.agent.notebook import Notebook
from mcp_ollama_bridge.agent.types import Record

_NUMBER = r"(?<![A-Za-z\d_.])\d+(?:[.,]\d+)*"
_IDENTIFIER = r"[A-Za-z][A-Za-z\d-]+(?:[_./][A-Za-z\d-]{2,})+"
_NAME = r"(?<=[a-z,:] )[A-Z][A-Za-z]{2,}|(?<=[\"`“])[^\W\d][\w -]{2,40}(?=[\"`”])"
_NOT_CLAIMS = re.compile(r"```.*?```|^\s*\d+[.)] |\b[Ll]ine \d+", re.DOTALL | re.MULTILINE)
_CLAIMS_A_CHANGE = re.compile(
    r"\b(I|I've|I have|(has|have) been|successfully)( \w+)? (wrote|written|created|saved|updated|edited|changed|deleted"
    r"|modified|committed|fixed|replaced)\b|已(经)?(写入|创建|保存|更新|修改|删除|提交)",
    re.IGNORECASE,
)


def check(answer: str, notebook: Notebook, record: Record, wants_changes: bool) -> None:
    changed = any(step.may_have_changed and step.ok for step in record.steps)
    if not changed and (wants_changes or _claims_a_change(answer, notebook)):
        tried = any(step.may_have_changed for step in record.steps)
        record.warn("No write succeeded." if tried else "Nothing was changed: no write ran.")
    if notebook.notes and not notebook.facts:
        record.warn("Every tool call failed, so no result supports the answer.")
    if claims := unsupported(answer, notebook):
        record.warn(f"In no tool result or input: {', '.join(claims[:8])}.")


def _claims_a_change(answer: str, notebook: Notebook) -> bool:
    claim = _CLAIMS_A_CHANGE.search(answer)
    # "todo.txt has been modified" may only report what a tool showed.
    return claim is not None and not (claim[2] and any(claim[4].lower() in note.shown for note in notebook.facts))


def unsupported(answer: str, notebook: Notebook) -> list[str]:
    sources = [notebook.question, *(message["content"] for message in notebook.history)]
    sources += [f"{note.title if note.ok else ''}\n{note.shown}" for note in notebook.notes]
    known = "\n".join(sources).lower()
    numbers = {part for number in re.findall(r"\d+(?:[.,]\d+)*", known) for part in _readings(number)}
    text = _NOT_CLAIMS.sub(" ", answer[:20_000])
    claims = [n for n in re.findall(_NUMBER, text) if n not in numbers and n.replace(",", "") not in numbers]
    # Without any result there is nothing that a name could have been taken from, and `steps` says so.
    names = re.findall(f"{_IDENTIFIER}|{_NAME}" if notebook.notes else _IDENTIFIER, text)
    return list(dict.fromkeys(claims + [name for name in names if name.lower() not in known]))


def _readings(number: str) -> set[str]:
    parts = re.split(r"[.,]", number)
    return {number, number.replace(",", ""), *number.split(","), *parts, *(part.lstrip("0") for part in parts)}
