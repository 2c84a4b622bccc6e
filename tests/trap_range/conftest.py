import pytest

from tests.support.gates import LiveGate
from tests.support.shoppers import UNLIMITED_RANGE


@pytest.fixture(scope="session")
def gate(settings_for, database):
    """Shared by many tests, like the Gate without a range."""
    with LiveGate(settings_for(database, **UNLIMITED_RANGE)) as live:
        yield live
        assert live.faults() == []


@pytest.fixture
def own_gate(new_gate):
    return new_gate(**UNLIMITED_RANGE)
