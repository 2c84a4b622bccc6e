"""Beacon Gate: know which participant in a study did what, and prove it.

The public API is `beacon_gate.client`, `beacon_gate.verify` and `beacon_gate.server`, each through its
`__all__`. Everything else is internal.
"""

__version__ = "0.1.0"
