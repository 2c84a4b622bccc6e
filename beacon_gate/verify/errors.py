"""The two ways of not verifying: the evidence is wrong, or there was nothing that could be checked."""

from beacon_gate.errors import BeaconGateError


class VerificationError(BeaconGateError):
    """The evidence failed the check named by `check`: signer, seal, chain, workflow, score or log."""

    def __init__(self, check: str, reason: str) -> None:
        super().__init__(check, reason)
        self.check = check
        self.reason = reason

    def __str__(self) -> str:
        return f"the {self.check} check failed: {self.reason}"


class UncheckableError(BeaconGateError):
    """The input is not evidence or not a trust root, or is in a format that this version does not know."""
