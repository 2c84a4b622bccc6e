"""What copying a store again must know of the fleet's rows, which its audit trail and its journal tell."""

import json

from beacon_gate.fleet.deletion import JOURNAL_KIND, replay_deletion
from beacon_gate.fleet.trace_sums import recount_signals
from beacon_gate.ledger.journal import stored_lines
from beacon_gate.store.interface import Tx

_REMOVALS = {"cases": "case.deleted", "subscriptions": "subscription.disconnected"}
_UPDATES = """
    SELECT id, subject FROM audit_events WHERE action IN ('agent.updated', 'agent.archived', 'agent.restored')
"""


def uncopied_updates(source: Tx, target: Tx) -> list[str]:
    """Before the copy, which overwrites no row: the agents that both have, and only `source` has updated."""
    missed = {agent_id for _, agent_id in set(source.stream(_UPDATES)) - set(target.stream(_UPDATES))}
    return [each for each in sorted(missed) if target.one("SELECT 1 FROM agents WHERE id = ?", each)]


def repeat_removals(tx: Tx) -> None:
    """After the copy: what was removed from either store does not come back from the other."""
    for table, action in _REMOVALS.items():
        tx.execute(
            f"DELETE FROM {table} WHERE id IN (SELECT subject FROM audit_events WHERE action = ?)", action
        )
    tx.execute("UPDATE suites SET case_count = (SELECT COUNT(*) FROM cases WHERE suite_id = suites.id)")
    entries = [json.loads(line) for _, line in stored_lines(tx, after=0)]
    if deletions := [each for each in entries if each["kind"] == JOURNAL_KIND]:
        for entry in deletions:
            replay_deletion(tx, entry, is_audited=False)
        recount_signals(tx)
