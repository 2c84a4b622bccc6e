from contextlib import ExitStack

import pytest

from tests.support.browser import Tab, running_chromium


@pytest.fixture(scope="package")
def chromium():
    """Playwright keeps an event loop running on this thread, so it ends before any other package's tests."""
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def new_tab(chromium):
    """Opens a tab in a profile of its own. An error in its console that the test did not expect fails it."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Tab(chromium, **options))


@pytest.fixture
def tab(new_tab):
    return new_tab()
