"""What each mechanism adds for the small model: python -m benchmarks.ablation [MECHANISM...]

Each is switched off in turn on the tuning tasks with 32 tools. Requests that were made before are answered from a file,
so only what changes is paid for, and tokens stand in for time.
"""

import re
import sys
from unittest.mock import AsyncMock, patch

import uvloop

from benchmarks import replay
from benchmarks.common import ollama, print_table
from benchmarks.tasks import run
from mcp_ollama_bridge.agent import brief, choosing, constrained, filling, page, scout, sql


async def model_picks(self, ranking):
    shortlist = [match.offer for match in ranking[:4] if match.score]
    return await self._menu.pick(shortlist, [], optional=False) if shortlist else None


SWITCHES = {
    "nothing": patch.dict({}),
    "reading named files first": patch.object(scout.Scout, "open_named", AsyncMock()),
    "following leads": patch.object(scout.Scout, "follow_leads", AsyncMock()),
    "probing tools": patch.object(choosing, "probe", AsyncMock(return_value={})),
    "ranking decides": patch.object(choosing.Chooser, "_decided", model_picks),
    "table lookup": patch.object(sql.Databases, "schema", AsyncMock(return_value={})),
    "line-wise edits": patch.object(filling.Filler, "_edit", AsyncMock(return_value=None)),
    "line numbers": patch.object(page, "_ABOUT_LINES", re.compile("(?!)")),
    "latest means one": patch.object(brief.Brief, "wants_the_latest", False),
    "closing cue": patch.object(constrained, "AFTER_A_WRITE", ""),
}

if __name__ == "__main__":
    replay.install()
    table = []
    with ollama() as url:
        for name in sys.argv[1:] or SWITCHES:
            replay.cost.update(read=0, written=0)
            with SWITCHES[name]:
                rows = uvloop.run(run(url, "32", 0, lambda task: not task.set_aside, verbose=False))
            wrong = [row["kind"] for row in rows if not row["right"]]
            table.append(
                (name, f"{len(rows) - len(wrong)} of {len(rows)}", round(replay.cost["read"]), replay.cost["written"])
            )
            print(table[-1], wrong, file=sys.stderr, flush=True)
    print_table(["Switched off", "Right", "Tokens read", "Tokens written"], table)
