"""Runs tasks through a real bridge, each on a fresh project."""

import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.bridge import open_bridge
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import ServerSettings, Settings
from mcp_ollama_bridge.evaluation.project import Project
from mcp_ollama_bridge.evaluation.tasks import Task, tasks
from mcp_ollama_bridge.evaluation.tools import database, editor
from mcp_ollama_bridge.runs.request import Ask

TASK_SECONDS = 300


@dataclass(frozen=True)
class Score:
    task: Task
    right: bool
    seconds: float
    result: Json

    @property
    def wrong_as_done(self) -> bool:
        return not self.right and self.result["status"] == "done"

    @property
    def warned(self) -> bool:
        return bool(self.result["warnings"])


async def evaluate(
    settings_for: Callable[[Path], Settings], seed: int, wanted: Callable[[Task], bool], own_tools: bool = True
) -> AsyncIterator[Score]:
    """`settings_for` gets the project's folder. Approvals are granted in edit tasks, and denied in all others."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / "shop"
        kinds = [task.kind for task in tasks(Project(root, seed)) if wanted(task)]
        async with open_bridge(Config(settings_for(root))) as bridge:
            bridge.use_workspace(root)
            for server in (editor(root), database(root)) if own_tools else ():
                bridge.add_built_in(server, ServerSettings(command="built-in", expose="agent"))
            await bridge.catalogue.started()
            for kind in kinds:
                for child in root.iterdir():  # the folder itself stays, since servers hold it
                    shutil.rmtree(child) if child.is_dir() else child.unlink()
                project = Project(root, seed)
                task = next(task for task in tasks(project) if task.kind == kind)
                before, began = project.snapshot(), time.monotonic()
                run = bridge.runs.start(Ask(prompt=task.prompt, allow_writes=bool(task.may_change)), "eval")
                while not run.ended:
                    await run.paused(max(0.1, began + TASK_SECONDS - time.monotonic()))
                    if run.pending:
                        run.decide(run.pending.action, "once" if task.may_change else "deny")
                    elif time.monotonic() - began >= TASK_SECONDS:
                        run.cancel(f"It took over {TASK_SECONDS} s.")
                seconds = time.monotonic() - began
                right = run.status == "done" and task.passed(run.answer, before, project.snapshot())
                yield Score(task, right, seconds, run.result() | {"usage": run.usage()})
