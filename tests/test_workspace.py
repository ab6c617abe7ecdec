"""The built-in tools stay inside the workspace and away from secrets."""

import pytest

from mcp_ollama_bridge.evaluation.project import Project
from mcp_ollama_bridge.workspace.folder import Folder, WorkspaceError
from mcp_ollama_bridge.workspace.reading import Reader

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA\n" * 9


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "shop", seed=1)
    (tmp_path / "outside.txt").write_text("needle")
    for path in (".env", "config/.env.local", "deploy/server.pem", "ignored/a.txt", "src/found.txt", ".env.example"):
        project.write(path, "a needle\n")
    project.write("notes/key.txt", f"{KEY}needle\n")
    project.write(".gitignore", "ignored/\n")
    (project.root / "link.txt").symlink_to(tmp_path / "outside.txt")
    (project.root / "innocent.txt").symlink_to(project.root / ".env")
    return project


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "link.txt",
        "innocent.txt",
        ".env",
        "src/../.ENV",
        "deploy/server.pem",
        "notes/key.txt",
        ".git/config",
        "~",
        "shop.db",
    ],
)
def test_refused_reads(project, path):
    with pytest.raises(WorkspaceError, match=r"outside|secrets|private key|binary"):
        Reader(Folder(project.root)).read_file(path)


@pytest.mark.parametrize("in_git", [True, False])
def test_searches_skip_ignored_files_and_secrets(project, in_git):
    if not in_git:
        (project.root / ".git").rename(project.root.parent / "was-git")
    reader = Reader(Folder(project.root))
    assert reader.search_text("NEEDLE") == ".env.example:1: a needle\nsrc/found.txt:1: a needle"
    assert reader.find_files("*.ini") == "config/dev.ini\nconfig/prod.ini"
    assert reader.find_files("a.txt") == "notes/rota.txt"
    assert "分机号" in reader.search_text("分机", "docs")


def test_git_tools_show_changes_but_no_secrets(project):
    project.git("add", "-f", ".env", "notes/key.txt")
    project.git("commit", "-qm", "Oops")
    project.write(".env", "new needle\n")
    project.write("notes/key.txt", f"{KEY}other needle\n")
    reader = Reader(Folder(project.root))
    assert "modified: notes/todo.txt" in reader.git_status()
    assert project.subject in reader.git_log(2)
    for revision in ("HEAD", "HEAD~1"):
        assert "+order more" in reader.git_diff(revision=revision)
        assert "needle" not in reader.git_diff(revision=revision)
    for revision in ("--output=x", "HEAD:.env", project.git("rev-parse", "HEAD:.env").strip()):
        with pytest.raises(WorkspaceError):
            reader.git_diff(revision=revision)
    assert "todo" not in Reader(Folder(project.root / "src")).git_diff()
