"""A test takes `gate` unless its subject is SQL, locks or transactions. The others run on both databases."""

from contextlib import ExitStack
from functools import cache

import pytest

from beacon_gate.protocol.merkle import EMPTY_ROOT
from tests.support.gates import LiveGate
from tests.support.shoppers import UNLIMITED_RANGE


def _shared_gate(settings):
    with LiveGate(settings) as live:
        yield live
        assert live.faults() == []


@pytest.fixture(scope="session")
def gate(settings_for):
    """On SQLite, and shared by many tests. Whatever they did to it, its store must be sound at the end."""
    yield from _shared_gate(settings_for("sqlite", **UNLIMITED_RANGE))


@pytest.fixture(scope="session")
def _postgres_gate(settings_for):
    yield from _shared_gate(settings_for("postgres", **UNLIMITED_RANGE))


@pytest.fixture
def each_gate(request, database):
    return request.getfixturevalue("gate" if database == "sqlite" else "_postgres_gate")


@pytest.fixture(scope="session")
def _scratch_gates(settings_for):
    with ExitStack() as stack:
        yield cache(lambda database: stack.enter_context(LiveGate(settings_for(database, **UNLIMITED_RANGE))))


def _emptied(gate):
    def empty(tx):
        tx.lock("log", "log")
        for table in (
            "range_runs",
            "range_counts",
            "range_durations",
            "range_writes",
            "log_queue",
            "log_leaves",
        ):
            tx.execute(f"DELETE FROM {table}")
        tx.execute("UPDATE log SET size = 0, root = ?", EMPTY_ROOT)

    gate.store.write_blocking(empty)
    return gate


@pytest.fixture
def empty_gate(_scratch_gates, database):
    """Its range has no runs, and may be damaged. Enroll nobody in it."""
    return _emptied(_scratch_gates(database))


@pytest.fixture
def empty_sqlite_gate(_scratch_gates):
    return _emptied(_scratch_gates("sqlite"))


@pytest.fixture
def new_sqlite_gate(settings_for):
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(LiveGate(settings_for("sqlite", **changes)))
