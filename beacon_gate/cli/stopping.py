"""Ctrl-C, SIGTERM and SIGHUP end a command by KeyboardInterrupt, so its scratch files and children go."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

GRACE = 10
"""Seconds in which a further signal does not cut the clean-up short. Closing a terminal sends two."""

_INTERRUPTED = 128 + signal.SIGINT
_RESEND_DELAY = 0.01

_gentler_ways: list[Callable[[], object]] = []


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """For the rest of the process. A command that a signal interrupts exits with 128 plus its number."""
    signals = _Signals()
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _INTERRUPTED:
            raise
        sys.exit(128 + (signals.first or signal.SIGINT))


@contextmanager
def stopping_by(stop: Callable[[], object]) -> Iterator[None]:
    """Within this, the first signal calls `stop` and interrupts nothing."""
    _gentler_ways.append(stop)
    try:
        yield
    finally:
        _gentler_ways.remove(stop)


class _Signals:
    def __init__(self) -> None:
        self.first: int | None = None
        self._deaf_until = 0.0
        self._terminal = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
        self._report_unraisable, sys.unraisablehook = sys.unraisablehook, self._on_unraisable
        signal.signal(signal.SIGTERM, self._on_stop)
        for number, handler in ((signal.SIGINT, self._on_stop), (signal.SIGHUP, self._on_hangup)):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under `nohup`, or after a script's `&`.
                signal.signal(number, handler)

    def _on_hangup(self, number: int, _: object) -> None:
        """It goes on as SIGTERM, for which a server and a worker have handlers of their own."""
        self.first = self.first or number
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in self._terminal:  # Each write to a terminal that has gone would raise.
            os.dup2(nowhere, descriptor)
        os.close(nowhere)
        signal.raise_signal(signal.SIGTERM)

    def _on_stop(self, number: int, _: object) -> None:
        if time.monotonic() < self._deaf_until:
            return
        is_repeated, self._deaf_until = bool(self._deaf_until), time.monotonic() + GRACE
        self.first = self.first or number
        if is_repeated:
            _interrupt()
        if _gentler_ways:
            _gentler_ways[-1]()
        elif not _cancel_running_loop():
            _interrupt()

    def _on_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser, as in an import's. So the signal is sent again."""
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Thread(target=self._send_again, daemon=True).start()
            self._deaf_until = 0.0  # Last, since what is raised in this hook is dropped too.
        else:
            self._report_unraisable(unraisable)

    def _send_again(self) -> None:
        time.sleep(_RESEND_DELAY)
        while self._deaf_until:
            time.sleep(_RESEND_DELAY)
        os.kill(os.getpid(), signal.SIGTERM)


def _cancel_running_loop() -> bool:
    """As `asyncio.run` does on Ctrl-C: only its own task is cancelled, and ends the others in good order.

    That is the loop's oldest task, and tasks are named Task-1, Task-2 and so on.
    """
    with suppress(AttributeError, KeyError, RuntimeError, ValueError):  # There is no loop, or no task yet.
        tasks = (each for each in sys.modules["asyncio"].all_tasks() if each.get_name().startswith("Task-"))
        oldest = min(tasks, key=lambda task: int(task.get_name().removeprefix("Task-")))
        oldest.add_done_callback(_interrupt)
        oldest.get_loop().call_soon_threadsafe(oldest.cancel)
        return True
    return False


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt
