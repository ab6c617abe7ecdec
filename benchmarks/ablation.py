"""What each mechanism adds for the small model: python -m benchmarks.ablation --help"""

import re
import sys
from dataclasses import replace
from unittest.mock import AsyncMock, patch

import click
import uvloop

from benchmarks import bfcl, replay
from benchmarks.common import ollama, print_table
from benchmarks.tasks import run
from mcp_ollama_bridge.agent import brief, choosing, constrained, cues, filling, notebook, review, scout, sql, trained
from mcp_ollama_bridge.evaluation import runner
from mcp_ollama_bridge.evaluation.tasks import Task, says
from mcp_ollama_bridge.evaluation.tasks import tasks as suite

# Tuning tasks in other words, for the mechanisms that none of them reaches as it stands.
REWORDED = {
    "sql/tables": "¿Qué tablas tiene la base de datos?",
    "sql/count": "orders 表里有多少行？",
    "sql/maximum": "Quel est le produit le plus cher dans la base de données ?",
    "git/modified": "Welche Dateien wurden in git geändert?",
    "git/last-message": "最新一次提交的提交信息是什么？",
    "git/branches": "Muestra las ramas locales de git.",
    "edit/constant": "把 src/client.py 里的 MAX_RETRIES 改成 42。",
    "unanswerable/no-key": "In the customers table, which city does Zebulon live in?",
}


async def model_picks(self, ranking):
    shortlist = [match.offer for match in ranking[:4] if match.score]
    return await self._menu.pick(shortlist, [], optional=False) if shortlist else None


async def as_it_is(self, offer, key, rule):
    return rule


async def as_drafted(self, rules, draft, settled):
    return draft


ON_TASKS = {
    "nothing": patch.dict({}),
    "reading named files first": patch.object(scout.Scout, "open_named", AsyncMock()),
    "following leads": patch.object(scout.Scout, "follow_leads", AsyncMock()),
    "probing tools": patch.object(choosing, "probe", AsyncMock(return_value={})),
    "ranking decides": patch.object(choosing.Chooser, "_decided", model_picks),
    "translation": patch.object(brief.Brief, "translate", AsyncMock()),
    "table lookup": patch.object(sql.Databases, "schema", AsyncMock(return_value={})),
    "a number as it is": patch.object(sql, "computed", lambda facts: None),
    "values that exist": patch.object(filling.Filler, "_grounded", as_it_is),
    "line-wise edits": patch.object(filling.Filler, "_edit", AsyncMock(return_value=None)),
    "line numbers": patch.object(cues, "ABOUT_LINES", re.compile("(?!)")),
    "latest means one": patch.object(brief.Brief, "wants_the_latest", False),
    "no match, no guess": patch.object(notebook.Note, "empty", False),
    "closing cue": patch.object(constrained, "AFTER_A_WRITE", ""),
}
ON_BFCL = {
    "nothing": patch.dict({}),
    "trained format": patch.object(trained.Trained, "available", False),
    "review of its draft": patch.object(review.Review, "completed", as_drafted),
}


def with_variants(project):
    plain = suite(project)
    reworded = [replace(t, kind=f"{t.kind}, reworded", prompt=REWORDED[t.kind]) for t in plain if t.kind in REWORDED]
    large = sum(quantity > 5 for _, _, quantity in project.orders)
    return [*plain, *reworded, Task("sql/count, filtered", "How many orders have a quantity above 5?", says(large))]


async def tasks(url):
    with patch.object(runner, "tasks", with_variants):
        rows = await run(url, "32", 0, lambda task: not task.set_aside, verbose=False)
    return {row["kind"]: row["right"] for row in rows}


async def function_calls(url, folder):
    return {
        name: bfcl.right(await bfcl.bridge(url, prompt, functions), truth)
        for name, prompt, functions, truth in bfcl.cases(folder, "multiple", tuning=True)
    }


@click.command()
@click.argument("mechanisms", nargs=-1)
@click.option("--bfcl", "folder", help="Use 50 tuning cases of this folder's `multiple`, in place of the tasks.")
def main(mechanisms, folder):
    """Switch each mechanism off in turn, on the tuning tasks with 32 tools.

    Requests that were made before are answered from a file, so only what changes is paid for, and tokens stand in
    for time.
    """
    replay.install()
    switches, table = ON_BFCL if folder else ON_TASKS, []
    with ollama() as url:
        for name in mechanisms or switches:
            replay.cost.update(read=0, written=0)
            with switches[name]:
                scores = uvloop.run(function_calls(url, folder) if folder else tasks(url))
            right = f"{sum(scores.values())} of {len(scores)}"
            table.append((name, right, round(replay.cost["read"]), replay.cost["written"]))
            print(table[-1], [key for key in scores if not scores[key]], file=sys.stderr, flush=True)
    print_table(["Switched off", "Right", "Tokens read", "Tokens written"], table)


if __name__ == "__main__":
    main()
