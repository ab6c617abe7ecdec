"""The task suite on the real model: python -m benchmarks.tasks --help"""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import click
import uvloop

from benchmarks import replay
from benchmarks.common import load, ollama, save, task_servers, toolchain
from benchmarks.crowd import crowd
from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.evaluation.runner import evaluate

FILE_AND_GIT = ("lookup", "steps", "git", "large")


def settings_for(url, tools, model):
    def settings(root):
        given = {"ollama": {"baseUrl": url, "models": [model], "think": False}}
        if tools != "workspace":
            own = json.loads(Path(__file__).with_name("bridge.json").read_text())["mcpServers"]
            servers = {name: entry | own[name] for name, entry in task_servers(root).items()}
            given |= {"mcpServers": servers | (crowd() if tools == "150" else {}), "workspaceTools": False}
        return Settings(**given)

    return settings


async def run(url, tools, seed, wanted, verbose=True, model=toolchain.MODEL):
    rows = []
    async for score in evaluate(settings_for(url, tools, model), seed, wanted, own_tools=False):
        result = score.result
        rows.append(
            {
                "kind": score.task.kind, "seed": seed, "right": score.right, "status": result["status"],
                "warned": score.warned, "seconds": round(score.seconds, 1), "answer": result["answer"][:200],
            }
        )  # fmt: skip
        steps = [(step["tool"], *step["arguments"].values()) for step in result["steps"]]
        if verbose:
            print(
                "ok  " if score.right else "FAIL",
                score.task.kind,
                f"{score.seconds:.0f} s",
                repr(result["answer"][:150]),
                end=" ",
            )
            print(*([] if score.right else [steps, result.get("next", "")]), *result["warnings"], flush=True)
    return rows


def summary(rows):
    right = [row for row in rows if row["right"]]
    silent = sum(not row["right"] and row["status"] == "done" and not row["warned"] for row in rows)
    return (
        f"{len(right)} of {len(rows)} right ({len(right) / len(rows):.0%}); {silent} done, wrong and unwarned; "
        f"{sum(row['warned'] for row in right)} right with a warning; {sum(row['seconds'] for row in rows):.0f} s"
    )


@click.command()
@click.option("--tools", type=click.Choice(["32", "150", "workspace"]), default="32")
@click.option("--kinds", type=click.Choice(["tuning", "set-aside", "all"]), default="tuning")
@click.option("--seed", "seeds", multiple=True, default=[0])
@click.option("--only", multiple=True, default=["*"], help="Globs for task kinds.")
@click.option(
    "--replay", "replaying", is_flag=True, help="Reuse earlier replies to equal requests; times mean nothing."
)
@click.option("--model", default=toolchain.MODEL, help="Another one must be installed at BENCHMARK_OLLAMA.")
def main(tools, kinds, seeds, only, replaying, model):
    """Every run that touches a set-aside task is added to results/set-aside.jsonl."""

    def wanted(task):
        chosen = kinds == "all" or task.set_aside == (kinds == "set-aside")
        possible = tools != "workspace" or task.category in FILE_AND_GIT
        return chosen and possible and any(fnmatchcase(task.kind, glob) for glob in only)

    if replaying:
        replay.install()
    with ollama() as url:
        rows = [row for seed in seeds for row in uvloop.run(run(url, tools, seed, wanted, model=model))]
    print(summary(rows), replay.cost if replaying else "")
    if kinds != "tuning":
        earlier = load("set-aside")
        number = 1 + max((row["run"] for row in earlier), default=0)
        save("set-aside", earlier + [{"run": number, "tools": tools, "model": model, **row} for row in rows])


if __name__ == "__main__":
    main()
