"""A text kept aside, of which the model sees as much as its context allows."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from mcp_ollama_bridge.agent.terms import occurs
from mcp_ollama_bridge.ollama.model import estimate_tokens

LONGEST_PIECE = 300
_PIECE = re.compile(rf"[^\n]{{0,{LONGEST_PIECE}}}\n|[^\n]{{1,{LONGEST_PIECE}}}(?:[ ,。]|\Z)|[^\n]{{{LONGEST_PIECE}}}")
_TROUBLE = re.compile(r"error|fatal|fail|exception|panic|traceback|critical|warn|错误|失败")
_VARYING = re.compile(r"\d[\da-f.:-]*")


class Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = estimate_tokens(text)
        self._seen: set[int] = set()
        self._seen_whole = False

    @cached_property
    def pieces(self) -> list[str]:
        """The lines, with long ones split. Joined, they are the text."""
        return _PIECE.findall(self.text)

    @cached_property
    def _lowered(self) -> list[str]:
        return [piece.lower() for piece in self.pieces]

    @property
    def characters_read(self) -> int:
        return len(self.text) if self._seen_whole else sum(len(self.pieces[index]) for index in self._seen)

    def whole(self) -> str:
        self._seen_whole = True
        return self.text

    def forget(self) -> None:
        self._seen, self._seen_whole = set(), False

    def leads(self, query: list[str]) -> list[tuple[int, int]]:
        """(piece, number of terms in it), best first. Terms that are everywhere give no lead."""
        scores: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        total = len(self.pieces)
        for term in dict.fromkeys(query):
            hits = [index for index, piece in enumerate(self._lowered) if term in piece and occurs(term, piece)]
            if len(hits) <= max(3, total // 4):
                for index in hits:
                    scores[index] += round(100 * math.log(1 + total / len(hits)))
                    counts[index] += 1
        return [(index, counts[index]) for index, _ in scores.most_common()]

    def around(self, leads: list[tuple[int, int]], tokens: int, context: int) -> str:
        """The best leads first, then `context` pieces on each side of them."""
        best = [index for index, _ in leads[:200]]
        near = [i + side * step for step in range(1, context + 1) for i in best[:5] for side in (1, -1)]
        return self._show([*best[:5], *near, *best[5:]], tokens, {})

    @cached_property
    def _shapes(self) -> list[str]:
        return [_VARYING.sub("0", piece) for piece in self._lowered]

    @property
    def repetitive(self) -> bool:
        return len(set(self._shapes)) <= min(40, len(self.pieces) // 10)

    def overview(self, tokens: int) -> str:
        """The ends, the errors, and then one line of each shape."""
        counts, last = Counter(self._shapes), len(self.pieces) - 1
        first_of = dict(zip(reversed(self._shapes), range(last, -1, -1), strict=True))
        firsts = sorted(first_of.values())
        trouble = [index for index in firsts if _TROUBLE.search(self._shapes[index])]
        tail = [index for index in firsts[::-1][:10] if counts[self._shapes[index]] == 1]
        notes = {
            i: f"  (and {counts[self._shapes[i]] - 1} similar lines)" for i in firsts if counts[self._shapes[i]] > 1
        }
        return self._show([last, 0, *trouble[:10], *tail, *trouble[10:], *firsts], tokens, notes)

    def end(self, at_the_top: bool, tokens: int) -> str:
        """The first few lines, or the last."""
        order = range(len(self.pieces))
        return ("First line: " if at_the_top else "") + self._show(
            list(order[:5] if at_the_top else order[:-6:-1]), tokens, {}
        )

    def page(self, start: int, count: int) -> str:
        self._seen.update(range(start, min(start + count, len(self.pieces))))
        return "".join(self.pieces[start : start + count])

    def chunks(self, tokens: int) -> Iterator[str]:
        start = 0
        while count := sum(1 for _ in self._affordable(range(start, len(self.pieces)), tokens)):
            yield self.page(start, count)
            start += count

    def _affordable(self, wanted: Iterable[int], tokens: int, overhead: int = 0) -> Iterator[int]:
        for count, index in enumerate(wanted):
            tokens -= estimate_tokens(self.pieces[index]) + overhead
            if tokens < 0 and count:
                return
            yield index

    def _show(self, wanted: list[int], tokens: int, notes: dict[int, str]) -> str:
        valid = (index for index in dict.fromkeys(wanted) if 0 <= index < len(self.pieces))
        chosen = sorted(self._affordable(valid, tokens, overhead=4))
        self._seen.update(chosen)
        last = len(self.pieces) - 1
        parts: list[str] = []
        for before, index in zip([-1, *chosen], chosen, strict=False):
            piece = self.pieces[index]
            if index in notes:
                piece = f"{piece.rstrip()}{notes[index]}\n"
            gap = "" if index == before + 1 else "…\n" if not parts or parts[-1].endswith("\n") else "\n…\n"
            parts.append(
                gap + ("Last line: " if index == last and self.pieces[index - 1].endswith("\n") else "") + piece
            )
        return "".join(parts).rstrip("\n") + ("" if last in chosen else "\n…")
