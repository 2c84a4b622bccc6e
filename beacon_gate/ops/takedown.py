"""The operator's removal of a public range card, which no restore undoes."""

from beacon_gate.errors import BeaconGateError
from beacon_gate.ledger.journal import Journal, hashed
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.takedown import take_down_card


def take_down(tx: Tx, run_id: str, journal: Journal, now: Instant) -> None:
    if not take_down_rows(tx, run_id):
        raise BeaconGateError("No public scorecard has this ID. Give the UUID in its page's address.")
    journal.record(tx, "range_takedown", now, run_hash=hashed(run_id))


def take_down_rows(tx: Tx, run_id: str) -> bool:
    """A takedown without its line in the journal. Says whether there was such a card."""
    if was_there := take_down_card(tx, run_id):
        make_purge_due(tx)
    return was_there
