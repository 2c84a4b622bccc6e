"""What an auditor needs beside an export's tables: the plans, every chain, the log, and a sealed manifest."""

import json
from itertools import chain, islice
from typing import IO, Any

from beacon_gate.identity.actor_keys import keys_of
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.log import tree_leaves
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.ledger.witnessed import witnessed_notes
from beacon_gate.ops.witnessing.overview import has_witnesses
from beacon_gate.protocol import study_export
from beacon_gate.protocol.checkpoint import Checkpoint
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.events import Event
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.reporting.codebook import EXPORT_FORMAT
from beacon_gate.research.package import Package
from beacon_gate.scoring.analysis import Frame
from beacon_gate.scoring.results import Results
from beacon_gate.scoring.subjects import ObservedRun
from beacon_gate.store.interface import Tx
from beacon_gate.study.countersigning import countersignatures_of
from beacon_gate.study.events import count_events, every_event
from beacon_gate.study.observations import Observed
from beacon_gate.study.plans import answer_keys, load_plan, load_secrets, stored_plan
from beacon_gate.study.sealing import rebuild_opening
from beacon_gate.study.studies import Study

_RUNS = "SELECT id, seal, withheld, plan_digest, answered FROM runs WHERE actor_id = ? ORDER BY run_number"
_NOTICE = """\
This export is for auditors. Do not publish it. For a paper, use `beacon-gate export --publish`.

Its chains link each pseudonym to run IDs, exact times and the evidence that participants hold. It has the
answer keys of a closed study, and the log's leaves, which name every study on the Gate. A later withdrawal
does not reach it.

To check it, with a trust root and a checkpoint that you obtained from the Gate yourself:

    beacon-gate verify THIS_FOLDER --trust trust.json --checkpoint checkpoint-that-you-kept.txt
"""
_OF_WITNESSES = """
Witnesses have cosigned this Gate's log. Name those that you trust in policy.txt (c2sp.org/tlog-policy), with
keys from the witnesses themselves. That does the work of a checkpoint:

    beacon-gate verify THIS_FOLDER --trust trust.json --policy policy.txt
"""


class AuditTrail:
    """`checkpoint` covers exactly what `tx` sees: its tree, and then `last_leaves`.

    It shows all that the chains hold. `Publication` is the same, with what may not be published left out.
    """

    is_published = False

    def __init__(
        self, tx: Tx, study: Study, secrets: SecretsKey, checkpoint: Checkpoint, last_leaves: list[str]
    ) -> None:
        self._tx, self._study, self._secrets = tx, study, secrets
        self._checkpoint, self._last_leaves = checkpoint, last_leaves

    def shown(self, observed: Observed) -> Observed:
        return observed

    def add_participant(self, chains: IO[str], pseudonym: str, observed: Observed) -> None:
        """One line for the participant, and then one for each of their runs.

        A run that recorded answers or calls has a line `more` for each event after its first.
        """
        tx, subject = self._tx, observed.subject
        [(participant,)] = tx.all("SELECT participant FROM actors WHERE id = ?", observed.actor_id)
        who = {"participant": participant, "pseudonym": pseudonym, "cohort": subject.cohort}
        consent = {"consented": subject.consented, "declined": subject.declined}
        keys = keys_of(tx, observed.actor_id)
        _write(chains, {**who, **consent, "exclusion": subject.exclusion, **({"keys": keys} if keys else {})})
        stored = tx.all(_RUNS, observed.actor_id)
        for run, (run_id, seal, withheld, digest, answered) in zip(subject.runs, stored, strict=True):
            opening = withheld and rebuild_opening(
                load_plan(tx, digest).terms(subject.cohort, run.condition),
                withheld,
                answer_keys(tx, digest, self._secrets),
            )
            events = map(self._event, every_event(tx, run_id))
            is_long = answered or run.tasks
            first = list(islice(events, 1 if is_long else None))
            more = {"more": count_events(tx, run_id) - 1} if is_long else {}
            _write(
                chains,
                {"events": first, "seal": seal, "opening": opening, **more, **self._beside(run_id, run)},
            )
            for event in events:
                _write(chains, event)

    def seal(self, package: Package, frame: Frame, results: Results) -> None:
        """Call this once the package has everything else that the manifest is to cover."""
        tx, checkpoint, keyring = self._tx, self._checkpoint, Keyring(self._secrets)
        leaves, plans = package.file(study_export.LEAVES), package.file(study_export.PLANS)
        for leaf in chain(tree_leaves(tx), self._last_leaves):
            leaves.write(f"{leaf}\n")
            if leaf.endswith(f'"kind":"plan","study_id":"{self._study.id}"}}'):
                _write(plans, self._plan(json.loads(leaf)["commitment"]))
        package.file(study_export.CHECKPOINT).write(checkpoint.signed(keyring.live_keys(tx)))
        witnessed = package.file(study_export.WITNESSED)
        for note in witnessed_notes(tx):
            _write(witnessed, note)
        self._add_for_reader(package, results)
        invited = {name: intake.invited for name, intake in frame.cohorts.items()}
        manifest = {
            "format": EXPORT_FORMAT,
            "published": self.is_published,
            "study_id": self._study.id,
            "plan_digest": self._study.plan.digest,
            "snapshot_at": frame.about["generated_at"],
            "log": {
                "origin": checkpoint.origin,
                "tree_size": checkpoint.size,
                "root": b64url(checkpoint.root),
            },
            "declared": {
                "created_at": self._study.created_at,
                "invited": {**invited, "": frame.awaiting_assignment},
                "revoked": {name: intake.revoked for name, intake in frame.cohorts.items()},
                "withdrawn_without_cohort": frame.withdrawn_without_cohort,
            },
            "files": package.digests(),
        }
        seal = keyring.signer(tx).sign(manifest, typ=study_export.MANIFEST_TYPE)
        package.add_json(study_export.MANIFEST, {"format": EXPORT_FORMAT, "manifest": manifest, "seal": seal})

    def _event(self, event: Event) -> JsonObject:
        return dict(event)

    def _beside(self, run_id: str, run: ObservedRun) -> JsonObject:
        """What a run's line has beside its chain."""
        signatures = countersignatures_of(self._tx, run_id)
        return {"countersignatures": signatures} if signatures else {}

    def _add_for_reader(self, package: Package, results: Results) -> None:
        package.file("README.txt").write(_NOTICE + (_OF_WITNESSES if has_witnesses(self._tx) else ""))

    def _plan(self, digest: str) -> JsonObject:
        has_keys = self._study.plan.kind.has_items
        opening = load_secrets(self._tx, digest, self._secrets).opened_keys if has_keys else None
        return {**stored_plan(self._tx, digest), "opening": opening}


def _write(file: IO[str], document: Any) -> None:
    file.write(f"{json.dumps(document, ensure_ascii=False, separators=(',', ':'))}\n")
