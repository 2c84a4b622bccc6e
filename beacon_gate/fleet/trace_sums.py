"""The columns in which a trace, and an agent, add up their events."""

from beacon_gate.store.interface import Tx

SUMS = ("events", "errors", "failed_assertions", "timed", "latency_ms")


def recount_signals(tx: Tx) -> None:
    tx.execute("DELETE FROM agent_signals")
    tx.execute(
        f"""INSERT INTO agent_signals (agent_id, last_at_ms, traces, {", ".join(SUMS)})
            SELECT agent_id, MAX(last_at_ms), COUNT(*), {", ".join(f"SUM({each})" for each in SUMS)}
            FROM traces GROUP BY 1"""
    )
