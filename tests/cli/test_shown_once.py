"""A token or a key that was made and not handed over: the command says how to get another."""

import contextlib
import io

import httpx2
import pytest

from beacon_gate.cli.operator import access
from beacon_gate.cli.researcher import people
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.readers.roster import read_invitations
from tests.support.processes import environment_of
from tests.support.studies import Researcher


@pytest.fixture
def study(gate, monkeypatch):
    for name, value in environment_of(gate.settings).items():
        monkeypatch.setenv(name, value)
    return Researcher(gate).study(cohorts=[{"name": "a"}])


@pytest.mark.parametrize("loss", [KeyboardInterrupt(), httpx2.ReadError("reset")], ids=repr)
def test_an_import_whose_reply_is_lost_says_how_to_get_the_tokens(
    gate, study, run, tmp_path, monkeypatch, capsys, loss
):
    def send_and_lose(*args, send=httpx2.request, **terms):
        send(*args, **terms)
        raise loss

    (roster := tmp_path / "roster.csv").write_text("label\nfirst\nsecond\n")
    with monkeypatch.context() as patch:
        patch.setenv("BEACON_GATE_API_KEY", study.researcher.api_key)
        patch.setattr(httpx2, "request", send_and_lose)
        with pytest.raises((KeyboardInterrupt, BeaconGateError)):
            people.import_(roster, tmp_path / "tokens.csv", study.id, url=gate.url)
    assert "Run this again with --reissue" in capsys.readouterr().err
    again = ("roster", "import", roster, "--study", study.id, "--out", "tokens.csv")
    assert "Run this again with --reissue" in run(*again).stderr
    assert "2 reissued" in run(*again, "--reissue").stdout
    gate.enroll(token=read_invitations(tmp_path / "tokens.csv")[0].token)


def test_a_closed_pipe_is_told_and_a_refusal_is_not_taken_for_a_loss(study, capsys):
    class Closed(io.StringIO):
        def flush(self):
            raise BrokenPipeError

    for command in (
        lambda: people.invite(study.id),
        lambda: people.invite(study.id, is_open=True, places=1),
        lambda: people.reissue(study.id, invitation=study.invite()["invitation_id"]),
        lambda: people.rebind(study.id, actor=study.enroll().id),
        lambda: access.create_key("viewer"),
        lambda: access.first_owner(study.id),
    ):
        with contextlib.redirect_stdout(Closed()), pytest.raises(BrokenPipeError):
            command()
        assert "may have been made, but did not reach you" in capsys.readouterr().err
    with pytest.raises(Refusal):
        people.invite("no such study")
    assert capsys.readouterr().err == ""
