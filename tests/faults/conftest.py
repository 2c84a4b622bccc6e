import pytest


@pytest.fixture(autouse=True)
def _eager_clients(monkeypatch):
    """The clients come back as soon as the server does, so that each fault meets a load."""
    monkeypatch.setattr("beacon_gate.client.channel._LONGEST_PAUSE", 0.1)
    monkeypatch.setattr("beacon_gate.client.channel._FIRST_CONTACT_PATIENCE", 90)
