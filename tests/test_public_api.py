"""Programs are written against these names, so a release may add to them and never take away."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import uvicorn

import beacon_gate.client
import beacon_gate.server
import beacon_gate.verify
from tests.support.processes import eventually, free_port
from tests.support.wire import ok, site_of


def test_the_public_names():
    assert set(beacon_gate.client.__all__) == {
        "ClientError",
        "ConsentRequired",
        "HarnessClient",
        "Key",
        "Participant",
        "Refused",
        "Unreachable",
        "Withdrawn",
    }
    assert set(beacon_gate.server.__all__) == {"Settings", "create_app"}
    assert set(beacon_gate.verify.__all__) == {
        "TrustRoot",
        "UncheckableError",
        "VerificationError",
        "VerifiedDeletion",
        "VerifiedRun",
        "VerifiedScorecard",
        "verify_receipt",
        "verify_run",
        "verify_scorecard",
    }


def test_create_app_serves_under_a_plain_uvicorn(settings):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = settings.model_copy(update={"public_url": url})
    server = uvicorn.Server(
        uvicorn.Config(beacon_gate.server.create_app(settings), port=port, http="h11", log_config=None)
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(server.run)
        try:
            eventually(lambda: server.started)
            with site_of(SimpleNamespace(settings=settings, url=url, origin=url)) as site:
                actor = site.enroll()
                assert ok(actor.get(actor.finish()))["status"] == "sealed"
        finally:
            server.should_exit = True
