"""Draws docs/comparison.svg from the results of `benchmarks.compare`: python -m benchmarks.chart"""

from benchmarks.common import COMPARED, load, toolchain
from benchmarks.compare import CONTENDERS

WIDTH, LEFT, BARS, ROW = 760, 150, 340, 34

results = {name: rows for name in CONTENDERS if (rows := load(f"compare-{name}"))}
longest = max(sum(row["seconds"] for row in rows) for rows in results.values())
parts = ['<text x="12" y="24" font-weight="bold">Seconds for the compared tasks, SmolLM2-1.7B on two cores</text>']
for index, (name, rows) in enumerate(results.items()):
    seconds, top = sum(row["seconds"] for row in rows), 42 + index * ROW
    length, colour = BARS * seconds / longest, "#1f6feb" if index == 0 else "#8c959f"
    label = f"{seconds:.0f} s, {sum(row['right'] for row in rows)} of {len(rows)} right"
    label += f" ({len(COMPARED) - len(rows)} not run)" * (len(rows) < len(COMPARED))
    parts += [
        f'<text x="12" y="{top + 16}">{name}</text>',
        f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="22" fill="{colour}"/>',
        f'<text x="{LEFT + length + 8:.0f}" y="{top + 16}">{label}</text>',
    ]
size = f'width="{WIDTH}" height="{48 + len(results) * ROW}"'
head = (
    f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13"><rect {size} fill="#fff"/>'
)
(toolchain.ROOT / "docs/comparison.svg").write_text("\n".join([head, *parts, "</svg>\n"]))
