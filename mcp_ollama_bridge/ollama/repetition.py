"""Tells when a model has fallen into a loop, which it would not leave before its context is full."""

import re

LEAST_CHARACTERS, LEAST_ROUNDS, LONGEST_ROUND = 1000, 4, 2000
PROBE = 50


def is_looping(text: str) -> bool:
    """Whether the text ends in one passage, over and over. The numbers of a list may go on rising."""
    backwards = re.sub(r"\n\d+\. ", "\n", text[-LONGEST_ROUND * (LEAST_ROUNDS + 1) :])[::-1]
    period = 0
    while (period := backwards.find(backwards[:PROBE], period + 1, LONGEST_ROUND + PROBE)) > 0:
        length = max(LEAST_CHARACTERS, LEAST_ROUNDS * period)
        if backwards[: length - period] == backwards[period:length] and len(backwards) >= length:
            return True
    return False
