"""Keeps secrets out of logs, audit records and printed settings."""

import re
from typing import Any

MASK = "***"
_NAME = (
    r"(?:secret|passw(?:or)?d|passphrase|api[-_]?keys?|(?<!progress)token|authorization|cookie|credentials?|[-_]key)"
)
SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_ASSIGNED = re.compile(rf"""({_NAME}\\?["']?\s?[:=]\s?\\?["']?(?:bearer |basic )?|bearer )[^\s"'\\,;&]+""", re.I)
_SHAPED = re.compile(
    r"\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|hf_|eyJ)[\w.-]{12,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*|(?<=://)[^/\s:@]{1,99}:[^/\s@]{1,199}(?=@)"
)
_known: set[str] = set()


def remember(*secrets: str | None) -> None:
    """Mask these exact values from now on, wherever they turn up."""
    _known.update(secret.removeprefix("Bearer ") for secret in secrets if secret and len(secret) >= 6)


def mask_text(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    return _SHAPED.sub(MASK, _ASSIGNED.sub(rf"\1{MASK}", text))


def mask(value: Any, longest: int) -> Any:
    """`value` without secrets, and with strings cut to `longest` characters and lists to as many items."""
    if isinstance(value, str):
        if len(value) <= longest:
            return mask_text(value)
        # The margin lets a secret that straddles the cut be recognised.
        return f"{mask_text(value[: longest + 500])[:longest]}… ({len(value)} characters)"
    if isinstance(value, dict):
        return {key: MASK if item and SECRET_NAME.search(key) else mask(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        return [mask(item, longest) for item in value[:longest]]
    return value
