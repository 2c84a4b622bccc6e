"""Rounds with witnesses that behave as a test tells them, and the history of notes that results."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from beacon_gate.ledger import log
from beacon_gate.ledger.witnessed import witnessed_notes
from beacon_gate.ops.check import check_store
from beacon_gate.ops.gate import open_gate
from beacon_gate.ops.witnessing import asking, rounds
from beacon_gate.ops.witnessing.overview import read_overview
from beacon_gate.protocol.checkpoint import Note
from beacon_gate.server.metrics import Metrics
from beacon_gate.settings import SettingsError
from tests.support.gates import FakeClock, only_on
from tests.support.witnesses import Cosigner, policy_of


class Scripted(Cosigner):
    """`answer(note)` gives the status and the body of its reply."""

    def __init__(self, name, stack):
        witness, self.asked = self, 0

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                witness.asked += 1
                note = self.rfile.read(int(self.headers["content-length"])).decode().partition("\n\n")[2]
                status, body = witness.answer(note)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.handle_error = lambda *_: None  # The Gate hangs up on one that is slow.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        super().__init__(name, f"http://127.0.0.1:{server.server_port}")
        self.answer = self.cosign

    def cosign(self, note):
        return 200, self.line(note)


class Bench:
    """A store with no server, so that a round happens only when the test says."""

    def __init__(self, settings, policy, stack):
        self.a, self.b, self.clock = Scripted("a", stack), Scripted("b", stack), FakeClock()
        self.clock.ms -= self.clock.ms % 3_600_000
        policy.write_text(policy_of([self.a, self.b]))
        self.settings = settings.model_copy(update={"witness_policy": policy})
        self.gate = open_gate(self.settings, self.clock)
        self.store = stack.enter_context(closing(self.gate.store))

    def round(self, kind=None, *, after=rounds.INTERVAL):
        if kind:
            self.store.write_blocking(lambda tx: log.queue_leaf(tx, f'{{"kind":"{kind}"}}'))
            self.store.write_blocking(log.extend_tree)
        self.clock.advance(after)
        rounds.run_round_blocking(self.store, self.gate.keyring, self.clock)

    def witness_now(self):
        return rounds.witness_now(self.store, self.gate.keyring, self.clock)

    def notes(self):
        """Each one's size, and who cosigned it."""
        notes = self.store.read_blocking(lambda tx: list(map(Note.parse, witnessed_notes(tx))))
        return [
            (note.checkpoint.size, "".join(sorted(name[0] for name, _ in note.cosigners))) for note in notes
        ]

    def overview(self):
        return self.store.read_blocking(read_overview)


@pytest.fixture
def bench(settings, tmp_path):
    with ExitStack() as stack:
        yield Bench(settings, tmp_path / "policy", stack)


def down(_):
    return 503, ""


@only_on("sqlite")
@pytest.mark.parametrize(
    ("answer", "cause", "said"),
    [
        (lambda *_: (404, ""), "unknown_log", "log vkey"),
        (lambda *_: (403, ""), "unknown_key", "log vkey"),
        (lambda *_: (422, ""), "conflict", "another history"),
        (lambda *_: (409, "99\n"), "conflict", "has seen 99 leaves"),
        (lambda *_: (409, "0\n"), "refused", "answered 409"),
        (lambda *_: (307, ""), "refused", "answered 307"),
        (lambda *_: (200, "<html>"), "bad_reply", "not a cosignature"),
        (lambda *_: (200, ""), "bad_reply", "no cosignature by the policy's key"),
        (lambda _, note: (200, Cosigner("b").line(note)), "bad_reply", "no cosignature by the policy's key"),
        (lambda b, note: (200, b.line(f"x{note}")), "bad_reply", "does not verify"),
        (lambda b, note: (200, b.line(note) * 999), "bad_reply", "longer than 64 KiB"),
    ],
)
def test_a_wrong_witness_gives_its_cause_and_nothing_of_it_is_kept(bench, answer, cause, said):
    bench.b.answer = lambda note: answer(bench.b, note)
    assert not bench.witness_now()
    right, wrong = bench.overview().witnesses
    assert (right.cause, wrong.cause, bench.notes()) == (None, cause, [(1, "a")])
    assert said in wrong.detail
    assert bench.b.asked <= 2


def test_a_slow_witness_holds_up_no_write_and_no_other_node_asks_meanwhile(bench, monkeypatch):
    monkeypatch.setattr(asking, "PATIENCE", 2)
    reached, released = threading.Event(), threading.Event()
    bench.b.answer = lambda _: (reached.set(), released.wait())
    with ThreadPoolExecutor() as pool:
        first = pool.submit(bench.round)
        assert reached.wait(30)
        bench.round("enrollment", after=0)
        assert not first.done()
    released.set()
    assert (bench.b.asked, bench.overview().witnesses[1].cause) == (1, "slow")


@only_on("sqlite")
def test_the_lease_of_a_node_that_died_runs_out(bench):
    bench.store.write_blocking(lambda tx: rounds._claim(tx, bench.clock()))
    bench.round(after=rounds.LEASE - 1)
    assert bench.notes() == []
    bench.round(after=1)
    assert bench.notes() == [(1, "ab")]


@only_on("sqlite")
def test_no_lease_or_pause_outlasts_a_clock_that_is_set_back(bench):
    bench.b.answer = down
    bench.round()
    bench.store.write_blocking(lambda tx: tx.execute("UPDATE witnessing SET leased_until = due_at"))
    bench.round(after=-86_400)
    assert bench.b.asked == 2


@only_on("sqlite")
def test_a_failing_witness_is_asked_ever_less_often_and_shows_in_the_metrics_until_it_is_back(bench):
    def measured(name, **labels):
        metrics.measure_witnesses(bench.overview())
        return metrics.registry.get_sample_value(f"beacon_gate_{name}", labels)

    metrics, bench.b.answer, asked_at = Metrics(), down, []
    for second in range(0, 930, 10):
        bench.round()
        asked_at += [second] * (bench.b.asked - len(asked_at))
    assert (asked_at, bench.a.asked) == ([0, 10, 30, 70, 150, 310, 610, 910], 1)
    assert measured("witness_failing", witness="b", cause="refused") == measured("unwitnessed_leaves") == 1
    assert [measured("witness_lag_leaves", witness=name) for name in "ab"] == [0, 1]
    bench.b.answer = bench.b.cosign
    assert bench.witness_now()
    assert measured("witness_failing", witness="b", cause="refused") == measured("unwitnessed_leaves") == 0
    assert bench.notes() == [(1, "ab")]


@only_on("sqlite")
def test_a_busy_log_is_witnessed_once_an_interval(bench):
    bench.round()
    bench.round("enrollment", after=rounds.INTERVAL - 1)
    assert bench.a.asked == 1
    bench.round(after=1)
    assert bench.notes()[-1] == (2, "ab")


def test_the_history_keeps_the_first_note_of_each_milestone_and_the_last_of_each_hour(bench):
    bench.round()
    for kind in ("enrollment", "plan", "enrollment", "closure", "exclusion", "erasure"):
        bench.round(kind)
    bench.round("erasure", after=3600)
    bench.round("erasure")
    assert [size for size, _ in bench.notes()] == [1, 3, 5, 7, 9]


def test_a_witness_that_was_down_for_a_plan_has_its_first_note_of_it_kept(bench):
    bench.round()
    bench.b.answer = down
    bench.round("plan")
    bench.b.answer = bench.b.cosign
    for _ in range(3):
        bench.round("enrollment")
    bench.a.answer = down
    bench.round("enrollment")
    assert bench.notes() == [(1, "ab"), (2, "a"), (3, "ab"), (5, "ab"), (6, "b")]


@only_on("sqlite")
def test_a_looser_policy_counts_the_cosignatures_that_there_are(bench):
    bench.b.answer = down
    assert not bench.witness_now()
    bench.settings.witness_policy.write_text(policy_of([bench.a, bench.b], "any"))
    open_gate(bench.settings).store.close()
    assert bench.witness_now()
    assert bench.a.asked == 1


@only_on("sqlite")
@pytest.mark.parametrize("damage", ["size", "tree", "cosignature"])
def test_the_stores_check_finds_a_damaged_note(bench, damage):
    def faults():
        return bench.store.read_blocking(check_store).faults

    def change(tx):
        head, note = log.signed_head(tx, bench.gate.keyring)
        other = head._replace(root=bytes(32)).signed(bench.gate.keyring.live_keys(tx))
        notes = {"size": note, "tree": other, "cosignature": note + bench.a.line(other)}
        tx.execute("UPDATE witnessed_notes SET note = ?, size = ?", notes[damage], 1 + (damage == "size"))

    bench.round()
    assert faults() == []
    bench.store.write_blocking(change)
    assert [fault.partition(":")[0][:20] for fault in faults()] == ["witnessed checkpoint"]


@pytest.mark.parametrize(
    ("url", "quorum", "cause"),
    [
        ("", "a", "line 2: the witness a has no URL"),
        ("witness.example", "a", "line 2: the URL must"),
        ("https://me:hush@witness.example", "a", "line 2: the URL must"),
        ("https://witness.example:http", "a", "line 2: the URL must"),
        ("https://witness.example", "none", "no witness would count"),
        ("https://witness.example", "b", "line 3: no witness or group above"),
        (None, "a", "No such file"),
    ],
)
def test_a_policy_that_a_gate_cannot_use_is_refused_before_a_store_is_made(
    settings_for, tmp_path, url, quorum, cause
):
    settings = settings_for("sqlite", witness_policy=tmp_path / "policy")
    if url is not None:
        settings.witness_policy.write_text(f"# Ours\nwitness a {Cosigner('a').vkey} {url}\nquorum {quorum}\n")
    with pytest.raises(SettingsError, match=f"BEACON_GATE_WITNESS_POLICY: .*policy: .*{cause}") as refused:
        open_gate(settings)
    assert "hush" not in str(refused.value)
    assert not settings.data_dir.exists()
