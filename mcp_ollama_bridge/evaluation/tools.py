"""The tools that the edit and SQL tasks need beside the workspace's. They work on the generated project alone."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from mcp.server import Server

from mcp_ollama_bridge.workspace.folder import Folder, WorkspaceError
from mcp_ollama_bridge.workspace.serve import serve


def editor(root: Path) -> Server[Any]:
    folder = Folder(root)

    def write_file(path: str, content: str) -> str:
        """Create a new file with the given content."""
        folder.locate(path).write_text(content, encoding="utf-8")
        return f"Wrote {path}."

    def edit_file(path: str, old_text: str, new_text: str) -> str:
        """Edit a file: replace exact text with new text."""
        text = folder.read(path).decode()
        if old_text not in text:
            raise WorkspaceError(f"{path} does not contain {old_text!r}.")
        return write_file(path, text.replace(old_text, new_text, 1))

    return serve("editor", [], [write_file, edit_file])


def database(root: Path) -> Server[Any]:
    def execute(sql: str, mode: str) -> list[dict[str, Any]]:
        try:
            with (
                closing(sqlite3.connect(f"{(root / 'shop.db').as_uri()}?mode={mode}", uri=True)) as connection,
                connection,
            ):
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # no other file can be opened or made
                connection.set_progress_handler(lambda: 1, 10**8)  # nor can a query run for ever
                connection.row_factory = sqlite3.Row
                return [dict(row) for row in connection.execute(sql).fetchmany(1000)]
        except sqlite3.Error as error:
            raise WorkspaceError(str(error)) from None

    def list_tables() -> str:
        """List the tables in the database."""
        return str(execute("SELECT name FROM sqlite_master WHERE type = 'table'", "ro"))

    def describe_table(table: str) -> str:
        """Show the columns of a table."""
        name = table.replace("'", "''")
        return str(execute(f"SELECT name, type FROM pragma_table_info('{name}')", "ro"))

    def read_query(query: str) -> str:
        """Run a SELECT query on the SQLite database."""
        return str(execute(query, "ro"))

    def write_query(query: str) -> str:
        """Run an INSERT, UPDATE or DELETE query on the SQLite database."""
        execute(query, "rw")
        return "Done."

    return serve("database", [list_tables, describe_table, read_query], [write_query])
