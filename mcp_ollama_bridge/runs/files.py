"""The `files` and `output_file` arguments."""

import asyncio
import re

from mcp_ollama_bridge.agent.desk import Desk
from mcp_ollama_bridge.agent.notebook import Note
from mcp_ollama_bridge.agent.types import BadRequest, Call, Incomplete
from mcp_ollama_bridge.catalogue.catalogue import Catalogue
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.workspace.folder import Folder, WorkspaceError, matching
from mcp_ollama_bridge.workspace.output import fingerprint

MAX_FILES, MAX_CHARACTERS = 200, 128 * 2**20
_FENCED = re.compile(r"^(`{3,})[\w+#.-]*[ \t]*\n(.*?)\n\1[ \t]*$", re.DOTALL | re.MULTILINE)


def _built_in(catalogue: Catalogue, name: str) -> Tool:
    for tool in catalogue.tools.values():
        if tool.server.name in catalogue.own_servers and tool.own_name == name:
            return tool
    raise BadRequest("`files` and `output_file` need a workspace. Start the bridge with --workspace DIR.")


async def attach(desk: Desk, catalogue: Catalogue, patterns: list[str]) -> None:
    """A named file that cannot be read fails the run. One that only a glob matched is skipped with a warning."""
    reader, places = _built_in(catalogue, "read_file"), desk.places
    named: dict[str, bool] = {}
    for pattern in map(places.relative, patterns):
        if not places.is_folder(pattern) and (places.exists(pattern) or not re.search(r"[*?\[]", pattern)):
            named[pattern] = True
        else:
            try:
                found = await asyncio.to_thread(lambda glob: matching(places.files, glob), pattern)
            except WorkspaceError as error:
                raise BadRequest(f"files: {error}") from None
            if not found:
                raise BadRequest(f"files: nothing in the workspace matches {pattern}.")
            named = named | {path: named.get(path, False) for path in found}
    if len(named) > MAX_FILES:
        raise BadRequest(f"files: {len(named)} files match, and the limit is {MAX_FILES}. Narrow the globs.")
    notes: list[Note] = desk.notebook.attachments
    for path, by_name in named.items():
        note = await desk.actions.call_tool(reader, Call(reader.name, {"path": path}), {"path": path})
        note.title = path
        if note.ok:
            notes.append(note)
        elif by_name:
            similar = await asyncio.to_thread(places.suggestions, path) if not places.exists(path) else []
            hint = f" Did you mean {similar[0]}?" if similar else ""
            raise BadRequest(f"files: {note.document.text.removeprefix('Error: ')}{hint}")
        else:
            desk.record.warn(f"Not read: {note.document.text.removeprefix('Error: ')}")
        if sum(len(note.document.text) for note in notes) > MAX_CHARACTERS:
            raise BadRequest(f"files: together they are over {MAX_CHARACTERS >> 20} MB. Pass fewer.")


class OutputFile:
    """Remembers the file as it is now, so that a change made during the run is not overwritten."""

    def __init__(self, catalogue: Catalogue, path: str) -> None:
        self._writer, self._path = _built_in(catalogue, "write_file"), path
        assert catalogue.workspace
        try:
            self._fingerprint = fingerprint(Folder(catalogue.workspace).locate(path))
        except (WorkspaceError, OSError) as error:
            raise BadRequest(f"output_file: {error}") from None

    async def write(self, desk: Desk, answer: str) -> str:
        """Returns the receipt."""
        arguments = {"path": self._path, "replaces": self._fingerprint, "content": self._content(answer) + "\n"}
        note = await desk.actions.call_tool(self._writer, Call(self._writer.name, arguments), arguments)
        if not note.ok:
            reason = note.document.text.removeprefix("Error: ")
            raise Incomplete(f"{self._path} was not written; the text is in `answer`. {reason}", answer)
        return note.document.text

    def _content(self, answer: str) -> str:
        """Models fence code and chat around it. In Markdown, only a fence around everything is not content."""
        blocks = list(_FENCED.finditer(answer))
        is_prose = self._path.lower().endswith((".md", ".mdx", ".markdown", ".rst", ".txt"))
        if is_prose:
            whole = re.fullmatch(r"(`{3,})(?:markdown|md|text)[ \t]*\n(.*)\n\1", answer, re.DOTALL)
            return whole[2] if whole else answer
        mostly = len(blocks) == 1 and len(blocks[0][2]) >= len(answer) // 4
        return blocks[0][2] if mostly else answer
