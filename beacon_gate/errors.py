"""The root of every error that is the user's to mend."""


class BeaconGateError(Exception):
    """The message says what was wrong and what to do, and never repeats a secret."""
