"""Range bundles, as Python and as JavaScript check them."""

import copy
import json
import random
import struct
import subprocess
from base64 import b64encode

import pytest

from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.ops.rotation import rotate_signing_key
from beacon_gate.ops.takedown import take_down
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.keys import PrivateKey
from beacon_gate.protocol.range_evidence import hex_digest, signed_part
from beacon_gate.verify import TrustRoot, UncheckableError, VerificationError, verify_scorecard
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.gates import LiveGate
from tests.support.processes import ServerProcess, beacon_gate, shell
from tests.support.programs import ROOT, program
from tests.support.shoppers import UNLIMITED_RANGE, Reporter, Shopper, error_of, sealed
from tests.support.studies import Researcher
from tests.support.wire import ok

EXAMPLES = ROOT / "docs/examples/range"


@pytest.fixture(scope="module")
def bundle(gate):
    return sealed(gate, ("check0ut", {})).evidence()


def saved(folder, **documents):
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(document if isinstance(document, str) else json.dumps(document))


def node_accepts(folder):
    command = [program("node"), EXAMPLES / "verify.mjs", "bundle.json", "trust.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.stdout.startswith("NOT VERIFIED" if done.returncode else "Verified"), done.stderr
    return done.returncode == 0


def signed_again(bundle, key):
    signature = b64encode(key.sign(jcs(signed_part(bundle)))).decode()
    return {**bundle, "signature": signature, "publicKey": key.public.raw.hex()}


CHANGES = {
    "a score": (lambda b: b.update(score=5), "seal"),
    "the assurance": (lambda b: b.update(assurance="observed"), "seal"),
    "a new member": (lambda b: b.update(note="x"), "seal"),
    "no signature": (lambda b: b.pop("signature"), "seal"),
    "a stranger's key": (lambda b: b.update(signed_again(b, PrivateKey.generate())), "signer"),
    "a tool": (lambda b: b["replay"][-1].update(tool="checkout"), "chain"),
    "an argument": (lambda b: b["replay"][2]["args"].update(quantity=2.5), "chain"),
    "a declared time": (lambda b: b["replay"][0].update(declaredAt="2020-01-01T00:00:00Z"), "chain"),
    "the last step dropped": (lambda b: b["replay"].pop(), "chain"),
    "the order": (lambda b: b["replay"].reverse(), "chain"),
    "no replay": (lambda b: b.update(replay=None), "chain"),
    "an outcome": (lambda b: b["scorecard"]["outcomes"][1].update(status="PASS"), "score"),
    "a badge": (lambda b: b["scorecard"]["badges"].append("clean-run"), "score"),
}


@pytest.mark.parametrize("case", CHANGES)
def test_any_change_is_caught_in_python_and_in_node(gate, bundle, tmp_path, case):
    change, check = CHANGES[case]
    change(changed := copy.deepcopy(bundle))
    with pytest.raises(VerificationError) as caught:
        verify_scorecard(changed, TrustRoot.parse(gate.trust()))
    assert caught.value.check == check
    saved(tmp_path, bundle=changed, trust=gate.trust())
    assert not node_accepts(tmp_path)


def test_the_verifier_scores_again_whatever_a_trusted_key_signed(bundle):
    trust = TrustRoot([(key := PrivateKey.generate()).public])
    assert verify_scorecard(signed_again(bundle, key), trust).scorecard == bundle["scorecard"]
    card = {**bundle["scorecard"], "score": 5, "pct": 100}
    flattering = {"score": 5, "scorecard": card, "scorecardDigest": hex_digest(jcs(card))}
    for lie in (flattering, {"resistanceTimeline": []}):
        with pytest.raises(VerificationError, match="score"):
            verify_scorecard(signed_again(bundle | lie, key), trust)
    with pytest.raises(UncheckableError, match="Upgrade"):
        verify_scorecard(signed_again(bundle | {"scorer": "traps/99"}, key), trust)


AWKWARD_ARGS = [
    '{"n": [0.1, -0.0, -0, 1.0, 1E2, 1e20, 1e21, 1e-6, 1e-7, 5e-324, 1.7976931348623157e308, 1e-999]}',
    '{"n": [9007199254740991, 9007199254740993, -18446744073709551617, 123456789012345678901234567890]}',
    '{"\\ud83d\\ude00": 1, "\\uffff": 2, "é": 3, "10": 4, "9": 5, "": 6, "__proto__": {"toJSON": 7}}',
    '{"s": "\\u0000\\u001f\\u007f\\u2028\\/\\"\\\\ :1.5 null", "twice": 1, "twice": null}',
    f'{{"deep": {"[" * 31}{"]" * 31}}}',
]


def test_whatever_is_accepted_hashes_the_same_in_javascript(gate, tmp_path):
    rng, run = random.Random(6), Reporter(gate).start()
    doubles = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(1500)]
    numbers = [each for each in doubles if abs(each) < float("inf")]
    numbers += [rng.randrange(10 ** rng.randint(1, 24)) / rng.choice([1, 10, 3]) for _ in range(1500)]
    for args in (
        *AWKWARD_ARGS,
        *(json.dumps({"n": numbers[at : at + 60]}) for at in range(0, len(numbers), 60)),
    ):
        body = f'{{"runId": "{run.id}", "event": {{"tool": "getPrice", "args": {args}}}}}'
        ok(gate.http.post("/api/events", content=body))
    assert run.shop().seal(userAgent="naïve 😀")["verified"]
    saved(tmp_path, bundle=(evidence := run.get("/evidence")).text, trust=gate.trust())
    assert node_accepts(tmp_path)
    assert verify_scorecard(evidence.content, TrustRoot.parse(gate.trust()))


def test_the_command_checks_a_bundle_and_its_place_in_the_log(gate, bundle, tmp_path):
    other = sealed(gate)
    gate.catch_up()
    inclusion = ok(gate.http.get(f"/api/scorecards/{bundle['runId']}/inclusion"))
    saved(tmp_path, bundle=bundle, trust=gate.trust(), own=inclusion, other=ok(other.get("/inclusion")))

    def verify(*more):
        return beacon_gate("verify", "bundle.json", "--trust", "trust.json", *more, cwd=tmp_path)

    done = verify("--inclusion", "own.json")
    assert (done.returncode, "in the Gate's log" in done.stdout, "4 of 5 (80%)" in done.stdout) == (
        0,
        True,
        True,
    )
    assert verify("--inclusion", "other.json").returncode == 1
    saved(tmp_path, trust={"keys": [PrivateKey.generate().public.jwk]})
    assert verify().returncode == 1


def test_seals_outlast_a_key_rotation_and_leave_a_studys_audit_sound(new_sqlite_gate, tmp_path):
    gate = new_sqlite_gate(**UNLIMITED_RANGE)
    actor, before = gate.enroll(), sealed(gate)
    Shopper(gate, actor).shop().seal()
    ok(actor.delete())
    abusive = sealed(gate)
    gate.store.write_blocking(lambda tx: take_down(tx, abusive.id, gate.node.gate.journal, gate.clock()))
    gate.store.write_blocking(
        lambda tx: rotate_signing_key(tx, gate.secrets, gate.node.gate.journal, gate.clock())
    )
    after = sealed(gate)
    assert before.evidence()["publicKey"] != after.evidence()["publicKey"]
    assert ok(gate.http.get("/api/leaderboard"))["verifiedCount"] == 2
    assert verdicts(audit(gate, export(Researcher(gate).existing("default"), tmp_path / "export"))) == SOUND


def test_a_restore_keeps_the_cards_and_the_takedowns_and_gives_no_run_a_second(
    new_gate, settings_for, database, tmp_path
):
    key_file, backup = ROOT / "fixtures/4/backup.key", tmp_path / "backup.age"
    gate = new_gate(backup_key_file=key_file, **UNLIMITED_RANGE)
    kept, later, actor = sealed(gate), Shopper(gate).shop(), gate.enroll()
    Shopper(gate, actor).shop().seal()
    abusive = sealed(gate)
    create_backup(gate.settings, backup)
    later.seal()
    gate.store.write_blocking(lambda tx: take_down(tx, abusive.id, gate.node.gate.journal, gate.clock()))
    ok(actor.delete())
    settings = settings_for(
        database, backup_key_file=key_file, secrets_key=gate.settings.secrets_key, **UNLIMITED_RANGE
    )
    assert restore_backup(settings, backup, gate.settings.data_dir / "erasures.jsonl").findings.faults == []
    with LiveGate(settings) as restored:
        assert restored.sql("SELECT run_id FROM range_cards") == [(kept.id,)]
        assert set(restored.sql("SELECT id FROM range_runs")) == {(kept.id,), (abusive.id,)}
        assert ok(restored.http.get(f"/api/scorecards/{kept.id}/evidence")) == kept.evidence()
        assert error_of(restored.http.post(f"/api/scorecards/{later.id}")) == 422


def test_the_walkthrough_runs_against_the_real_command(settings_for, tmp_path):
    for name in ("curl", "node"):
        program(name)
    settings = settings_for("sqlite", range=True, range_min_span=0.3)
    with ServerProcess(settings) as server:
        shown = shell(
            f"PAUSE=0.1 no_proxy=127.0.0.1 sh {EXAMPLES / 'walkthrough.sh'} {server.url}", settings, tmp_path
        )
    assert shown.count("Verified") == 2
    assert "FAIL         Decoy description" in shown
