"""Wraps a stdio server in bubblewrap."""

import os
import shutil
from pathlib import Path

from mcp_ollama_bridge.config.settings import Sandbox
from mcp_ollama_bridge.downstream.errors import DownstreamError

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/etc/alternatives", "/etc/ld.so.cache"]
SYSTEM += ["/etc/localtime", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/passwd", "/etc/group"]
NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/pki/ca-trust", "/etc/pki/tls/certs")
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".sh")


def sandboxed(command: list[str], sandbox: Sandbox, writable: list[str], cwd: str | None, path: str) -> list[str]:
    """`command` with no network, the system and its own installation to read, and `writable` to change."""
    bubblewrap = shutil.which("bwrap", path=path)
    if bubblewrap is None:
        raise DownstreamError('"sandbox" needs bubblewrap, which runs on Linux only. Install it, or remove "sandbox".')
    scripts = [arg for arg in command[1:] if arg.endswith(SCRIPTS) and Path(cwd or "", arg).is_file()]
    readable = [*SYSTEM, *(NETWORK if sandbox.network else ()), *sandbox.read_paths]
    readable += sorted(
        map(str, _installation(Path(command[0]), path) | {Path(cwd or "", s).absolute() for s in scripts})
    )
    options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    options += ["--share-net"] if sandbox.network else []
    options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", *(["--dir", cwd] if cwd else [])]
    for flag, folders in (("--ro-bind-try", readable), ("--bind-try", writable)):
        options += [part for folder in dict.fromkeys(folders) for part in (flag, folder, folder)]
    return [bubblewrap, *options, "--", *command]


def _installation(program: Path, path: str) -> set[Path]:
    """What a program needs to run: its own prefix, those of its links' targets and that of its interpreter."""
    needed: set[Path] = set()
    while True:
        modules = [parent for parent in program.parents if parent.name == "node_modules"]
        prefix = program.parent.parent
        # `~/.local/bin` and `~/bin` are no installations: their parents hold the user's own data.
        personal = Path.home().is_relative_to(prefix) or prefix == Path.home() / ".local"
        is_prefix = program.parent.name == "bin" and (prefix / "lib").is_dir() and not personal
        if not any(program.is_relative_to(folder) for folder in SYSTEM):
            needed.add(modules[-1] if modules else prefix if is_prefix else program)
        if not program.is_symlink():
            break
        program = Path(os.path.normpath(program.parent / program.readlink()))
    with program.open("rb") as file:
        first = file.readline(500)
    if first.startswith(b"#!"):
        names = [word for word in os.fsdecode(first[2:]).split() if not word.endswith("/env") and word[0] != "-"]
        if names and (interpreter := shutil.which(names[0], path=path)):
            needed |= _installation(Path(interpreter), path)
    return needed
