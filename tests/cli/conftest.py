from functools import partial

import pytest

from tests.support.gates import LiveGate
from tests.support.processes import beacon_gate


@pytest.fixture(scope="module")
def gate(settings_for):
    with LiveGate(settings_for("sqlite")) as live:
        yield live


@pytest.fixture
def run(gate, tmp_path):
    return partial(beacon_gate, cwd=tmp_path, settings=gate.settings)
