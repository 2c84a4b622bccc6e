"""Stand-ins for Codex, Copilot and GitHub. They follow the published protocols, not the live services."""

from tests.support.subscriptions.codex import FakeCodex
from tests.support.subscriptions.copilot import FakeCopilot
from tests.support.subscriptions.github import FakeGitHub
from tests.support.subscriptions.program import LEAK, Mishap

__all__ = ["LEAK", "FakeCodex", "FakeCopilot", "FakeGitHub", "Mishap", "fake_codex", "fake_copilot"]


def fake_codex(model=None, **options):
    """`with fake_codex() as binary`. To see what it was sent, make a FakeCodex."""
    return FakeCodex(model, **options).installed()


def fake_copilot(model=None, **options):
    return FakeCopilot(model, **options).installed()
