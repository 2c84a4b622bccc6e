"""The root of every error that is the user's to mend."""

from collections.abc import Sequence


class BeaconGateError(Exception):
    """The message says what was wrong and what to do, and never repeats a secret."""


class Unconfirmed(BeaconGateError):
    """A Gate gave no answer, or failed, so what it was asked to do may have been done."""


def listed(heading: str, faults: Sequence[str], most: int = 20) -> str:
    """One message for many faults, so that they can be mended in one go."""
    more = [f"and {len(faults) - most:,} more."] if len(faults) > most else []
    return "\n  ".join([heading, *faults[:most], *more])
