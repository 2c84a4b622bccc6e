import pytest

from tests.support.disasters import Disaster


@pytest.fixture
def disaster(settings_for, tmp_path):
    return Disaster(settings_for, tmp_path)
