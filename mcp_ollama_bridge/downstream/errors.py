"""How a downstream server can fail, apart from the protocol errors that it sends itself."""


class DownstreamError(Exception):
    """The message is one line with the cause and the remedy."""


class Disconnected(DownstreamError):
    """The connection ended during a request, which may or may not have run."""


class NotDelivered(Disconnected):
    """The connection had ended before the server took the request, so sending it again is safe."""


class Overflowed(Disconnected):
    """The server sent more than the limit, and would do so again."""


class TimedOut(DownstreamError):
    pass
