"""Every way that Ollama fails, translated once. Each message is one line with the cause and the remedy."""


class OllamaError(Exception):
    """Another model or host may do better."""


class Unreachable(OllamaError):
    """The host is down, or the connection broke."""


class ModelMissing(OllamaError):
    pass


class Stalled(OllamaError):
    pass


class ContextOverflow(OllamaError):
    """The prompt does not fit; a shorter one may."""


class FormatRejected(OllamaError):
    """No grammar could be made from the schema."""


class BadTurn(OllamaError):
    """This reply is unusable; a changed request may do better. `raw` is what can be salvaged."""

    def __init__(self, message: str, raw: str = "") -> None:
        super().__init__(message)
        self.raw = raw
