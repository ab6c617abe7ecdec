class Refused(Exception):
    """The gate stopped a call before it ran. The message says why, for a model or a person to act on."""


class UnknownName(Refused):
    pass


class Denied(Refused):
    """The user said no."""
