"""The workspace's files: which exist, and which may be opened."""

import os
import re
import subprocess
from pathlib import Path

MAX_FILE_BYTES = 64 * 2**20
MAX_FILES = 500_000
# Answers travel on to a cloud model, so these are never opened, listed in a search or shown in a diff.
SECRET_PATH = re.compile(
    r"(^|/)(\.env(?!\.(example|sample|template|dist)$)(\.[^/]*)?|[^/]*\.env|\.envrc|\.git|\.ssh|\.aws|\.gnupg|\.kube"
    r"|\.docker/config\.json|[._]netrc|\.npmrc|\.pypirc|\.pgpass|\.htpasswd|\.git-credentials|\.dev\.vars"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|credentials(\.(json|ya?ml|toml))?|secrets?\.(json|ya?ml|toml)"
    r"|\.?mcp(_config)?\.json|[^/]*\.(pem|key|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfvars))(/|$)",
    re.IGNORECASE,
)
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n|[+ -])+[\w+/:-]{9}")
# Reading a repository must not run programs that its own configuration names.
GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "color.ui=never")


class WorkspaceError(Exception):
    """The message names the cause and the remedy."""


def is_secret(path: str) -> bool:
    return SECRET_PATH.search(path) is not None


def holds_private_key(data: bytes) -> bool:
    return b"PRIVATE KEY" in data and PRIVATE_KEY.search(data) is not None


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def locate(self, path: str) -> Path:
        try:
            real = Path(os.path.realpath(self.root / os.path.expanduser(path)))  # noqa: PTH111
        except ValueError:
            raise WorkspaceError(f"{path[:200]!r} is not a path.") from None
        if not real.is_relative_to(self.root):
            raise WorkspaceError(f"{path} is outside the workspace. Give a path inside {self.root}.")
        if is_secret(self.relative(real)) or is_secret(Path(path).name):
            raise WorkspaceError(f"{path} may hold secrets, so the workspace tools do not open it.")
        return real

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def read(self, path: str) -> bytes:
        file = self.locate(path)
        if not file.is_file():
            raise WorkspaceError(f"{path} is a folder, not a file." if file.is_dir() else f"{path} does not exist.")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise WorkspaceError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Pass a part of it.")
        if holds_private_key(data := file.read_bytes()):
            raise WorkspaceError(f"{path} holds a private key, so the workspace tools do not open it.")
        return data

    def files(self, glob: str = "") -> list[str]:
        """Relative paths, without git-ignored files and secrets."""
        try:
            found = self.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
        except WorkspaceError:
            found = []
        return sorted({path for path in matching(found or self._walk(), glob) if not is_secret(path)})

    def git(self, *args: str) -> str:
        try:
            done = subprocess.run(
                [*GIT, *args], cwd=self.root, capture_output=True, stdin=subprocess.DEVNULL, timeout=30, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WorkspaceError(f"Cannot run git: {error}") from None
        if done.returncode:
            raise WorkspaceError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
        return done.stdout.decode(errors="replace")

    def _walk(self) -> list[str]:
        from pathspec import GitIgnoreSpec

        found: list[str] = []
        pending = [("", [("", GitIgnoreSpec.from_lines([".git/", "node_modules/", ".venv/", "__pycache__/"]))])]
        while pending and len(found) < MAX_FILES:
            prefix, rules = pending.pop()
            try:
                entries = list(os.scandir(self.root / prefix))
                if any(entry.name == ".gitignore" and entry.is_file() for entry in entries):
                    lines = (self.root / prefix / ".gitignore").read_text("utf-8-sig", "replace").splitlines()
                    rules = [(prefix, GitIgnoreSpec.from_lines(lines)), *rules]
            except (OSError, ValueError):
                continue
            for entry in entries:
                path = prefix + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "")
                verdicts = (spec.check_file(path.removeprefix(base)).include for base, spec in rules)
                if not next((verdict for verdict in verdicts if verdict is not None), False):
                    pending.append((path, rules)) if path.endswith("/") else found.append(path)
        return found


def matching(paths: list[str], glob: str) -> list[str]:
    """The paths that a glob or folder names. Without a slash it matches at any depth, as in `.gitignore`."""
    from pathspec import GitIgnoreSpec

    glob = glob.replace("\\", "/").strip()
    if glob in ("", ".", "./"):
        return paths
    # Most paths fail on the glob's longest plain part, which is far cheaper to test.
    plain = "" if "[" in glob else max(re.split(r"[*?/]", glob), key=len).strip(".")
    paths = [path for path in paths if plain in path]
    try:
        return [str(path) for path in GitIgnoreSpec.from_lines([re.sub(r"^\./", "/", glob)]).match_files(paths)]
    except ValueError:
        raise WorkspaceError(f"{glob!r} is not a valid glob.") from None
