"""Words for matching a question against tools and text. Any script works; English also gets stems and stop words."""

import math
import re
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z\u3040-\ud7af]+|\d+")
_ENDING = re.compile(r"(?<=\w{3})(ies|ied|y|ing|ed|es|e|(?<!s)s)$")
_STOP_WORDS = """a about all an and any are as at be by can could did do does for from give had has have how i if
in into is it its look me my of on or our please s should so tell than that the their them then there these this to
us use was we were what when where which who whom why will with would you your according say says many much"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_SPELT = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = re.compile(rf"(?<![\d.])\d+(?:,\d{{3}})*(?:\.\d+)?|\b(?:{'|'.join(_SPELT)})\b")


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def words(text: str) -> list[str]:
    found: list[str] = []
    for word in map(str.lower, _WORD.findall(text)):
        if "\u3040" <= word[0] <= "\ud7af":  # scripts without spaces match by pairs of characters
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
        elif word not in STOP_WORDS:
            found.append(word)
    return found


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def numbers(text: str) -> list[float]:
    found = _NUMBER.findall(text.lower())
    return [_SPELT.index(number) if number in _SPELT else float(number.replace(",", "")) for number in found]


def figures(text: str) -> set[str]:
    """The digits of each number, which are the same for 5% and 0.05, and for 1.2 million and 1,200,000."""
    return {f"{number:.12e}".partition("e")[0] for number in numbers(text)}


def occurs(term: str, lowered: str) -> bool:
    """Whether a word of the text starts with `term`."""
    at = lowered.find(term)
    while at > 0 and term.isascii() and lowered[at - 1].isascii() and lowered[at - 1].isalpha():
        at = lowered.find(term, at + 1)
    return at >= 0


def bm25(query: Sequence[str], documents: Sequence[Counter[str]]) -> list[float]:
    lengths = [document.total() for document in documents]
    usual = sum(lengths) / max(1, len(lengths)) or 1
    scores = [0.0] * len(documents)
    for term in dict.fromkeys(query):
        holders = [index for index, document in enumerate(documents) if term in document]
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for index in holders:
            count = documents[index][term]
            scores[index] += rarity * count * 2.2 / (count + 1.2 * (0.5 + 0.5 * lengths[index] / usual))
    return scores
