import asyncio
import signal


def stop_signal() -> asyncio.Event:
    """Set by SIGINT, SIGTERM or SIGHUP, which would otherwise end the process and orphan its children."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    return stop
