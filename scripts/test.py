"""Installs what the tests need and runs every check. Arguments go to pytest, which then runs alone."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import toolchain

toolchain.enter_venv("dev")


def tiny_model() -> None:
    with toolchain.ollama_server() as (url, _):
        toolchain.ensure_model(url, toolchain.TINY_MODEL)


# Installed here, once, because the test workers would race to do it.
installs = [tiny_model, toolchain.everything_server, lambda: toolchain.official_servers(Path())]
with ThreadPoolExecutor() as pool:
    list(pool.map(lambda install: install(), installs + [toolchain.service_tools] * (sys.platform == "linux")))

checks = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]] if not sys.argv[1:] else []
for program, *arguments in [*checks, ["pytest", "-q", "-n", "3", "--dist", "loadgroup", *sys.argv[1:]]]:
    if subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=toolchain.ROOT).returncode:
        sys.exit(1)
