"""A token or a key is stored only as a hash, so a command that fails to show one says how to get another."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from beacon_gate.cli.output import remark
from beacon_gate.errors import BeaconGateError, Unconfirmed
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.store.interface import Unavailable


@contextmanager
def shown_once(what: str, remedy: str) -> Iterator[None]:
    """Around both the making and the showing. Any other error of the Gate's says that nothing was made."""
    try:
        yield
        sys.stdout.flush()  # A closed pipe would otherwise be found only at the exit.
    except BaseException as error:
        if isinstance(error, Unconfirmed | Unavailable) or not isinstance(error, BeaconGateError | Refusal):
            with suppress(OSError):  # The terminal may be gone.
                remark(f"{what} may have been made, but did not reach you. {remedy}")
        raise
