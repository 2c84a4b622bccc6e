import os
import secrets
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from beacon_gate.settings import Settings, environment_without_settings
from tests.support.gates import LiveGate
from tests.support.postgres import Postgres

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

UNLIMITED = 10**9


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=6, help="The crash test's kills, on each database.")
    parser.addoption("--forgeries", type=int, default=25, help="Of each kind and sample, for /verify.")


def pytest_configure():
    """A child would inherit what `nohup` or a script's `&` ignores, but it inherits no handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_developer():
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - environment_without_settings().keys():
            patch.delenv(name)
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def settings_for(request, tmp_path_factory):
    """Makes the settings of an empty store, in the named database."""

    def make(database, **changes):
        values = {"actor_rate": UNLIMITED, "anonymous_rate": UNLIMITED}
        if database == "postgres":
            values["database_url"] = (
                changes.get("database_url") or request.getfixturevalue("postgres").new_url()
            )
            values["secrets_key"] = secrets.token_urlsafe(32)
        return Settings(**{**values, "data_dir": tmp_path_factory.mktemp("gate") / "data", **changes})

    return make


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def database(request):
    return request.param


@pytest.fixture
def settings(settings_for, database):
    return settings_for(database)


@pytest.fixture(scope="session")
def gate(settings_for, database):
    """Shared by many tests. Whatever they did to it, its store must be sound at the end."""
    with LiveGate(settings_for(database)) as live:
        yield live
        assert live.faults() == []


@pytest.fixture
def new_gate(settings_for, database):
    """Makes a Gate of the test's own."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(LiveGate(settings_for(database, **changes)))


@pytest.fixture
def actor(gate):
    return gate.enroll()
