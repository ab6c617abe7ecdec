"""The words of a request that the bridge acts on in a small model's place.

They are English. A request in another language reaches most of them through `Brief.translate`.
"""

import re

from mcp_ollama_bridge.agent.terms import STOP_WORDS, terms

_ALSO_ELSEWHERE = "a all an are as at be do for had has i in is me of on or s so to was we will"
ONLY_ENGLISH = STOP_WORDS - set(_ALSO_ELSEWHERE.split())
"""The common words that German, Dutch, Spanish, French and their neighbours lack."""
QUESTION = re.compile(r"\W*(what|which|who|when|where|why|how|is|are|does|did|was|were)\b", re.IGNORECASE)
CHANGE = re.compile(
    r"\b(add|append|bump|change|commit|correct|create|delete|edit|fix|insert|make|modify|move|put|remove|rename|replace"
    r"|save|set|stage|store|update|write)\b",
    re.IGNORECASE,
)
LATEST = re.compile(r"\b(latest|last|newest|most recent)\b(?! \w+s\b| \d| few| week| month| year)", re.IGNORECASE)
REFERS_BACK = re.compile(r"^\W*(and|now|also)\b|\b(it|its|that|there|same)\b", re.IGNORECASE)
OWN_DATA = re.compile(r"\b(my|our|we|this|these|here|current|project|repo|repository|codebase)\b", re.IGNORECASE)
BY_NAME = re.compile(r"\b(named|called)\b")
ABOUT_LINES = re.compile(r"\b(lines?|l[ií]neas?|lignes?|zeilen?|linhas?)\b|行|строк", re.IGNORECASE)

ABOUT_CONTENT = set(terms("line content contain text inside"))
ABOUT_STRUCTURE = set(terms("column schema field structure"))
QUOTING = set(terms("show print quote read file exactly very"))

IMPLIED = {"who ": "author", "when ": "dat", "how big": "siz", "how large": "siz"}
"""How a question starts, and the term of a tool that answers it."""
WHOLE_FILE = {"mov": "mov", "renam": "mov", "delet": "delet", "remov": "delet", "commit": "commit", "stag": "add"}
"""The term of a verb that takes a file as a whole, and the term in its tool's name."""
