"""A cancelled build and a closed terminal end a run as Ctrl-C does, so that it tidies up then too."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def as_interrupts() -> Iterator[None]:
    process, is_ending = os.getpid(), False

    def interrupt(number: int, _: object) -> None:
        nonlocal is_ending
        if os.getpid() != process:  # a forked worker
            os._exit(1)
        # A runner follows SIGINT with SIGTERM, which must not cut short the starting of triggers.
        if number == signal.SIGINT or not is_ending:
            is_ending = True
            raise KeyboardInterrupt

    usual = {}
    with suppress(ValueError):  # only the main thread has signals
        for number in _ENDINGS:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):  # not under nohup
                usual[number] = signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
