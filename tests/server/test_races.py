"""32 clients at once, against real server processes that share one store."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import pytest

from tests.support.processes import ServerProcess
from tests.support.wire import NEW_RUN, RUNS, WireActor, at_once, compact, ok, outcome, site_of

CLIENTS = 32
ROUNDS = 3


@pytest.fixture(scope="module", params=["one process", "two workers", "two nodes"])
def sites(request, settings_for, database):
    """The nodes start together on an empty store, so they also race to migrate it and to make its key."""
    settings = settings_for(database, public_url="https://gate.example")
    arguments = ("--workers", "2") if request.param == "two workers" else ()
    with ExitStack() as stack:
        count = 2 if request.param == "two nodes" else 1
        servers = [stack.push(ServerProcess(settings, *arguments).launch()) for _ in range(count)]
        found = [stack.enter_context(site_of(server.wait_until_ready())) for server in servers]
        yield found
        assert found[0].faults() == []


def race(sites, requests):
    calls = [
        partial(site.http.post, path, content=body, headers=headers)
        for site, (path, body, headers) in zip(cycle(sites), requests, strict=False)
    ]
    return at_once(calls)


def signed(actor, path, body, **change):
    return path, compact(body), actor.sign("POST", path, compact(body), **change)


def tally(responses):
    return Counter(map(outcome, responses))


def test_the_nodes_share_one_key(sites):
    [keys] = {str(site.trust()["keys"]) for site in sites}
    assert keys.count("'kid'") == 1


def test_one_invitation_enrolls_one_key(sites):
    for _ in range(ROUNDS):
        token, actors = sites[0].invite(), [WireActor(sites[0]) for _ in range(CLIENTS)]
        proofs = [
            partial(actor.prove, ok(actor.challenge(token)), token, site=site)
            for actor, site in zip(actors, cycle(sites), strict=False)
        ]
        assert tally(at_once(proofs)) == {201: 1, "invitation_used": CLIENTS - 1}


def test_one_key_spends_one_invitation(sites):
    actor, tokens = WireActor(sites[0]), [sites[0].invite() for _ in range(CLIENTS)]
    proofs = [
        partial(actor.prove, ok(actor.challenge(token)), token, site=site)
        for token, site in zip(tokens, cycle(sites), strict=False)
    ]
    assert tally(at_once(proofs)) == {201: 1, "key_already_enrolled": CLIENTS - 1}


def test_one_challenge_opens_one_session(sites):
    actor = sites[0].enroll()
    challenge = ok(actor.challenge())
    proofs = [partial(actor.prove, challenge, site=sites[turn % len(sites)]) for turn in range(CLIENTS)]
    assert tally(at_once(proofs)) == {201: 1, "challenge_used": CLIENTS - 1}


def test_one_nonce_works_once(sites):
    for _ in range(ROUNDS):
        actor = sites[0].enroll()
        requests = [signed(actor, RUNS, NEW_RUN, nonce="ab" * 32) for _ in range(CLIENTS)]
        assert tally(race(sites, requests)) == {201: 1, "nonce_replayed": CLIENTS - 1}
        assert len(ok(actor.get(RUNS))["runs"]) == 1


def test_one_permit_commits_once(sites):
    actor = sites[0].enroll()
    for _ in range(ROUNDS):
        run = actor.start()
        action = actor.prepare(run)
        permit = actor.permit(action)
        requests = [signed(actor, f"{action}/commit", permit) for _ in range(CLIENTS)]
        assert tally(race(sites, requests)) == {200: 1, "already_committed": CLIENTS - 1}
        assert ok(actor.get(run))["counter"] == 1


def test_one_idempotency_key_has_one_effect(sites):
    for _ in range(ROUNDS):
        actor = sites[0].enroll()
        responses = race(sites, [signed(actor, RUNS, NEW_RUN, key="once") for _ in range(CLIENTS)])
        assert tally(responses) == {201: CLIENTS}
        assert len({response.content for response in responses}) == 1
        assert sum("idempotent-replayed" not in response.headers for response in responses) == 1
        assert len(ok(actor.get(RUNS))["runs"]) == 1


def test_runs_created_at_once_are_numbered_without_gaps(sites):
    actor = sites[0].enroll()
    responses = race(sites, [signed(actor, RUNS, NEW_RUN) for _ in range(CLIENTS)])
    assert sorted(ok(response)["run_number"] for response in responses) == list(range(1, CLIENTS + 1))


def test_a_deletion_among_the_actors_other_requests_leaves_no_row(sites):
    for _ in range(ROUNDS):
        actor = sites[0].enroll()
        calls = [partial(actor.prove, ok(actor.challenge()), site=sites[-1]) for _ in range(4)]
        for turn in range(CLIENTS - 4):
            deletes = turn in (12, 13)
            path = f"/v1/gate/actors/{actor.id}/deletion-request" if deletes else RUNS
            _, body, headers = signed(actor, path, {} if deletes else NEW_RUN)
            calls.append(partial(sites[turn % len(sites)].http.post, path, content=body, headers=headers))
        outcomes = tally(at_once(calls))
        assert outcomes[200] == 1
        assert outcomes.keys() <= {200, 201, "session_invalid", "challenge_invalid", "key_not_enrolled"}
        stored = repr(sites[0].everything())
        assert actor.id not in stored
        assert actor.thumbprint not in stored
        for site in sites:
            assert outcome(site.http.get(RUNS, headers=actor.sign("GET", RUNS))) == "session_invalid"
