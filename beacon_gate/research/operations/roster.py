"""Inviting everyone on a roster, and nobody twice. Every row is checked before any is written."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from beacon_gate.errors import listed
from beacon_gate.identity.actors import is_enrolled
from beacon_gate.identity.invitations import UNASSIGNED, Invitation, create_invitation, replace_token
from beacon_gate.identity.labels import LabelHasher, check_label, ensure_label_key, label_hasher
from beacon_gate.operation import Context
from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import DAY, INVITATION_LIFE
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.research.operations import STUDY, conflict, key_to_write_with, operation
from beacon_gate.research.operations.people import Days, Issued, discarded_on_failure, issued, study_to_join
from beacon_gate.research.steps import Steps, batches, in_steps
from beacon_gate.store.interface import Tx
from beacon_gate.study.assignment import cohort_to_invite
from beacon_gate.study.studies import Study

MOST_ROWS = 50_000


class RosterRow(Fields):
    """`row` is what a refusal calls it, by default its position. `public_key` is a JWK's JSON, or its `x`."""

    label: str
    cohort: str | None = None
    public_key: str | None = None
    row: int | None = None


class Roster(Fields):
    """`reissue` replaces the tokens that are neither spent nor revoked. `dry_run` only counts.

    Someone who withdrew is forgotten and would look new, so after a withdrawal new labels need `allow_new`.
    Without it the roster is refused or, with `reissue`, those rows are left out.
    """

    rows: Annotated[list[RosterRow], Field(min_length=1, max_length=MOST_ROWS, fail_fast=True)]
    days: Days = INVITATION_LIFE // DAY
    reissue: bool = False
    allow_new: bool = False
    dry_run: bool = False


class Labelled(Issued):
    label: str


class Imported(TypedDict):
    """`left_out` has any rows that may be of people who withdrew."""

    new: int
    reissued: int
    unchanged: int
    left_out: NotRequired[list[int]]
    invitations: list[Labelled]


class _Place(NamedTuple):
    id: str
    cohort: str
    is_waiting: bool
    is_bound: bool


class _Entry(NamedTuple):
    row: int
    label: str
    label_hash: bytes
    cohort: str
    key: PublicKey | None
    place: _Place | None


@in_steps
@operation("POST", f"{STUDY}/roster")
def import_roster(steps: Steps, roster: Roster) -> Imported:
    """Invite each label that the study does not know yet. Only a keyed hash of it is stored."""
    origin, study = steps.write(_prepare, is_audited=False)
    entries, has_forgotten = steps.read(lambda ctx: _check(ctx, study, roster))
    new = [entry for entry in entries if entry.place is None]
    left_out = new if has_forgotten and not roster.allow_new else []
    if left_out and not roster.reissue:
        heading = (
            "Nobody was invited. The Gate forgets who withdrew, so these rows may be theirs. "
            "Remove those that are, and give --allow-new for any others:"
        )
        raise conflict(listed(heading, [f"row {entry.row}" for entry in left_out]))
    due = [
        each for each in entries if (roster.reissue and each.place.is_waiting if each.place else not left_out)
    ]
    with discarded_on_failure(steps) as made:
        given: list[tuple[_Entry, Invitation]] = []
        for batch in [] if roster.dry_run else batches(due):
            given += steps.write(partial(_give_tokens, study, batch, roster.days * DAY, made))
        served = due if roster.dry_run else [entry for entry, _ in given]
        invited, changed = sum(entry.place is None for entry in served), len(served)
        done: Imported = {
            "new": invited,
            "reissued": changed - invited,
            "unchanged": len(entries) - changed - len(left_out),
            "invitations": [{"label": entry.label, **issued(origin, token)} for entry, token in given],
        }
        if left_out:
            done["left_out"] = [entry.row for entry in left_out]
        return done


def _prepare(ctx: Context) -> tuple[str, Study]:
    study = study_to_join(ctx)
    ensure_label_key(ctx.tx, study.id, key_to_write_with(ctx))
    return ctx.origin, study


def _check(ctx: Context, study: Study, roster: Roster) -> tuple[Sequence[_Entry], bool]:
    """Each row, and whether anyone has been forgotten."""
    entries = _read_entries(ctx.tx, study, roster, label_hasher(ctx.tx, study.id, ctx.secrets))
    return entries, ctx.tx.one("SELECT 1 FROM withdrawals WHERE study_id = ?", study.id) is not None


def _give_tokens(
    study: Study, batch: Sequence[_Entry], life: int, made: list[Invitation], ctx: Context
) -> list[tuple[_Entry, Invitation]]:
    """Others have had their turns since the rows were checked."""
    tx, now, hashes = ctx.tx, ctx.now, [entry.label_hash for entry in batch]
    if study_to_join(ctx).plan.digest != study.plan.digest:
        raise conflict("The study's plan was changed during the import. Run it again.")
    marks = ", ".join("?" * len(batch))
    known = f"SELECT label_hash, revoked FROM invitations WHERE study_id = ? AND label_hash IN ({marks})"
    revoked, tokens = {row[0]: row[1] for row in tx.all(known, study.id, *hashes)}, []
    for entry in batch:
        if entry.place is None:
            if entry.label_hash in revoked:  # Another import has invited them.
                continue
            token = create_invitation(
                tx, study.id, entry.cohort, now, life=life, key=entry.key, label_hash=entry.label_hash
            )
            made.append(token)
            tokens.append((entry, token))
        elif not revoked.get(entry.label_hash) and (
            again := replace_token(tx, entry.place.id, now.seconds + life, entry.key)
        ):
            tokens.append((entry, again))
    return tokens


def _read_entries(tx: Tx, study: Study, roster: Roster, hashed: LabelHasher) -> Sequence[_Entry]:
    places = {
        label_hash: _Place(invitation_id, cohort, not (spent or revoked), binding is not None)
        for label_hash, invitation_id, cohort, spent, revoked, binding in tx.stream(
            """SELECT label_hash, id, cohort, spent, revoked, key_binding FROM invitations
               WHERE study_id = ? AND label_hash IS NOT NULL""",
            study.id,
        )
    }
    entries, faults = [], []
    first_row: dict[bytes | PublicKey, tuple[int, int]] = {}
    for position, row in enumerate(roster.rows, start=1):
        here = (position, row.row or position)
        try:
            check_label(row.label)
            label_hash, key = hashed(row.label), _public_key(row.public_key)
            for name, value in (("label", label_hash), ("public_key", key)):
                if value and (first := first_row.setdefault(value, here)) != here:
                    raise ValueError(f"The {name} is the same as in row {first[1]}")
            entry = _Entry(
                here[1],
                row.label,
                label_hash,
                cohort_to_invite(study.plan, row.cohort),
                key,
                places.get(label_hash),
            )
            _check_against_store(tx, entry, reissue=roster.reissue)
            entries.append(entry)
        except ValueError as error:
            faults.append(f"row {here[1]}: {error}.")
    if faults:
        raise Refusal(Code.INVALID_REQUEST, listed("Nobody was invited.", faults), field="rows")
    return entries


def _public_key(typed: str | None) -> PublicKey | None:
    try:
        return PublicKey.from_text(typed) if typed else None
    except ValueError as error:
        raise ValueError(f"The public_key is not as `beacon-gate new-key` prints it: {error}") from None


def _check_against_store(tx: Tx, entry: _Entry, *, reissue: bool) -> None:
    if entry.place is None:
        if entry.key and is_enrolled(tx, entry.key):
            raise ValueError("The public_key is enrolled already, and a key enrolls once. Ask for a new one")
    elif entry.cohort not in (UNASSIGNED, entry.place.cohort):
        raise ValueError(
            f"The label was imported before, for {entry.place.cohort or 'randomisation'}, and stays there"
        )
    elif reissue and entry.place.is_waiting and entry.place.is_bound and not entry.key:
        raise ValueError("The invitation is for one key, which is not stored. Give its public_key again")
