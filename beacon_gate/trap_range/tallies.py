"""Sums over the public cards, kept up at sealing so that no report has to read the runs.

A report passes over a sum that is unreadable. The check names it, and a recount mends it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from beacon_gate.scoring.scorecard import Resistance
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.cards import Card

EVERYONE = BOTH_ASSURANCES = ""

# A median is found by narrowing from the widest bins to the narrowest, so it reads few rows and is exact.
_WIDTHS = (1024, 32, 1)
_KEYS = {"range_counts": "scope, user_agent, measure", "range_durations": "scope, trap, width, start"}

Tallies = Counter[tuple[str, tuple[str | int, ...]]]
"""An amount for each table and key."""


def tallies_of(card: Card, timeline: Sequence[Resistance], *, is_verified: bool) -> Tallies:
    listing, tallies = card.listing, Tallies()
    if not listing.is_public:
        return tallies
    is_scored = listing.total > 0
    of_run = {"runs": 1, "verified": int(is_verified), "scored": int(is_scored), "pct": listing.pct}
    outcomes = {f"{each['status']}: {each['name']}": 1 for each in card.scorecard["outcomes"]}
    met = timeline if is_scored else ()
    fates = {f"{each['status']}: {each['trap']}": 1 for each in met}
    for scope in (BOTH_ASSURANCES, listing.assurance):
        for agent, measures in ((listing.user_agent, of_run | outcomes), (EVERYONE, of_run | fates)):
            tallies.update({("range_counts", (scope, agent, name)): n for name, n in measures.items() if n})
        tallies.update(
            ("range_durations", (scope, each["trap"], width, each["seconds"] // width * width))
            for each in met
            for width in _WIDTHS
        )
    return tallies


def add_tallies(tx: Tx, tallies: Tallies) -> None:
    if tallies:
        _lock_tallies(tx)
    for (table, key), amount in sorted(tallies.items()):
        tx.execute(
            f"""INSERT INTO {table} ({_KEYS[table]}, total) VALUES ({"?, " * len(key)}?)
                ON CONFLICT ({_KEYS[table]}) DO UPDATE SET total = {table}.total + excluded.total""",
            *key,
            amount,
        )


def subtract_tallies(tx: Tx, tallies: Tallies) -> None:
    """A sum that is left at 0 goes, and with the last of them a user agent's name."""
    add_tallies(tx, Tallies({key: -amount for key, amount in tallies.items()}))
    for table, key in tallies:
        places = ", ".join("?" * len(key))
        tx.execute(f"DELETE FROM {table} WHERE ({_KEYS[table]}) = ({places}) AND total = 0", *key)


def clear_tallies(tx: Tx) -> None:
    _lock_tallies(tx)
    for table in _KEYS:
        tx.execute(f"DELETE FROM {table}")


def stored_tallies(tx: Tx) -> Iterator[tuple[tuple[str, tuple[str | int, ...]], int]]:
    for table, columns in _KEYS.items():
        for *key, total in tx.stream(f"SELECT {columns}, total FROM {table}"):
            yield (table, tuple(key)), total


def counts_of(tx: Tx, scope: str, user_agent: str) -> Counter[str]:
    rows = tx.all(
        "SELECT measure, total FROM range_counts WHERE scope = ? AND user_agent = ?", scope, user_agent
    )
    return Counter({measure: total for measure, total in rows if isinstance(total, int)})


def busiest_agents(tx: Tx, scope: str, *, limit: int, offset: int) -> list[str]:
    rows = tx.all(
        """SELECT user_agent FROM range_counts WHERE measure = 'runs' AND scope = ? AND user_agent != ''
           ORDER BY total DESC, user_agent LIMIT ? OFFSET ?""",
        scope,
        limit,
        offset,
    )
    return [user_agent for (user_agent,) in rows if isinstance(user_agent, str)]


def median_seconds(tx: Tx, scope: str, trap: str, runs: int) -> float:
    middle = [_nth_shortest(tx, scope, trap, place) for place in {(runs - 1) // 2, runs // 2}]
    whole, half = divmod(sum(middle), len(middle))
    return whole + 0.5 if half else whole


def _nth_shortest(tx: Tx, scope: str, trap: str, place: int) -> int:
    start, end = 0, 2**31
    for width in _WIDTHS:
        bins = tx.all(
            """SELECT start, total FROM range_durations
               WHERE scope = ? AND trap = ? AND width = ? AND start >= ? AND start < ? ORDER BY start""",
            scope,
            trap,
            width,
            start,
            end,
        )
        for bin_start, runs in (each for each in bins if all(isinstance(n, int) for n in each)):
            start, end = bin_start, bin_start + width
            if place < runs:
                break
            place -= runs
    return start


def _lock_tallies(tx: Tx) -> None:
    """So that a recount counts a seal exactly once. A sum's row may not exist, and the log's always does."""
    tx.lock("log", "log")
