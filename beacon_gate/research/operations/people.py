"""One person at a time: inviting, revoking, reissuing, rebinding, excluding and erasing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from beacon_gate.identity import actors, invitations, open_links
from beacon_gate.identity.labels import label_hasher
from beacon_gate.ledger.journal import hashed
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.operation import Context
from beacon_gate.ops import erasure
from beacon_gate.protocol.fields import Fields, Text
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import DAY, INVITATION_LIFE
from beacon_gate.protocol.origin import join_link
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.research.operations import STUDY, conflict, named_study, operation
from beacon_gate.research.reasons import screen_reason
from beacon_gate.research.steps import Steps, batches, in_steps
from beacon_gate.store.interface import StoreError
from beacon_gate.study.assignment import cohort_to_invite
from beacon_gate.study.design import Jwk, Line
from beacon_gate.study.exclusions import exclude_for_good, exclusion_of
from beacon_gate.study.studies import Study
from beacon_gate.tasks.conditions import FAILED_ATTENTION

Days = Annotated[int, Field(ge=1, le=366)]


class TokenTerms(Fields):
    days: Days = INVITATION_LIFE // DAY
    public_key: Jwk | None = None

    @property
    def key(self) -> PublicKey | None:
        return PublicKey.from_jwk(self.public_key) if self.public_key else None


class NewInvitations(TokenTerms):
    cohort: str | None = None
    count: Annotated[int, Field(ge=1, le=100_000)] = 1


class Person(Fields):
    """Give one of the three."""

    label: Text | None = None
    invitation_id: Text | None = None
    actor_id: Text | None = None


class NewToken(Person, TokenTerms):
    pass


class NewExclusion(Person):
    reason: Line


class Issued(TypedDict):
    """`cohort` is null until randomisation gives one. `link` has the token, and is as secret."""

    invitation_id: str
    invitation_token: str
    link: str
    origin: str
    study_id: str
    cohort: str | None
    expires_at: int


class Invitations(TypedDict):
    invitations: list[Issued]


class Affected(TypedDict):
    invitation_id: str
    actor_id: str | None


@in_steps
@operation("POST", f"{STUDY}/invitations", status=201)
def invite(steps: Steps, asked: NewInvitations) -> Invitations:
    """Make invitations. Each token is shown once."""
    if asked.public_key and asked.count > 1:
        raise invalid_field("count", "A key enrolls once, so a public key goes with a count of 1")
    life, key = asked.days * DAY, asked.key

    def make(count: int, made: list[invitations.Invitation], ctx: Context) -> list[Issued]:
        study = study_to_join(ctx)
        cohort = cohort_to_join(study, asked.cohort)
        for _ in range(count):
            made.append(invitations.create_invitation(ctx.tx, study.id, cohort, ctx.now, life=life, key=key))
        return [issued(ctx.origin, invitation) for invitation in made[-count:]]

    with discarded_on_failure(steps) as made:
        written = (steps.write(partial(make, len(batch), made)) for batch in batches(range(asked.count)))
        return {"invitations": [each for batch in written for each in batch]}


@operation("POST", f"{STUDY}/invitations/revoke")
def revoke_invitation(ctx: Context, person: Person) -> Affected:
    """Void a token that has not been spent, or an open link. Those who came by the link go on."""
    link = _named_link(ctx, person)
    invitation_id = link.id if link else _place_of(ctx, person)
    if not (open_links.revoke_link if link else invitations.revoke_invitation)(ctx.tx, invitation_id):
        raise conflict("The invitation has been spent. To stop its holder, use `beacon-gate actor revoke`.")
    ctx.journal.record(ctx.tx, "invitation_revocation", ctx.now, invitation_hash=hashed(invitation_id))
    return {"invitation_id": invitation_id, "actor_id": None}


@operation("POST", f"{STUDY}/invitations/reissue", status=201)
def reissue_invitation(ctx: Context, asked: NewToken) -> Invitations:
    """Replace the token of an open link or an unspent invitation, even a revoked or expired one."""
    study_to_join(ctx)
    expires_at = ctx.now.seconds + asked.days * DAY
    if link := _named_link(ctx, asked):
        if asked.public_key:
            raise invalid_field("public_key", "An open link is for any key. Leave it out")
        return {"invitations": [issued(ctx.origin, open_links.replace_link_token(ctx.tx, link, expires_at))]}
    invitation_id = _place_of(ctx, asked)
    bound = ctx.tx.one("SELECT 1 FROM invitations WHERE id = ? AND key_binding IS NOT NULL", invitation_id)
    if bound and not asked.public_key:
        raise invalid_field("public_key", "The invitation is for one key, which is not stored. Give it again")
    invitation = invitations.replace_token(ctx.tx, invitation_id, expires_at, asked.key)
    if invitation is None:
        raise conflict("The invitation has been spent. If its key is lost, use `beacon-gate actor rebind`.")
    return {"invitations": [issued(ctx.origin, invitation)]}


@operation("POST", f"{STUDY}/actors/revoke")
def revoke_actor(ctx: Context, person: Person) -> Affected:
    """End an actor's sessions and part in the study. Its key can still export and delete its data."""
    actor = _lock_actor(ctx, person)
    actors.revoke_actor(ctx.tx, actor, ctx.now)
    invitations.revoke_invitation(ctx.tx, actor.invitation_id)  # Any token for a rebinding.
    ctx.journal.record(
        ctx.tx,
        "revocation",
        ctx.now,
        invitation_hash=hashed(actor.invitation_id),
        **actors.journal_hashes(actor),
    )
    return {"invitation_id": actor.invitation_id, "actor_id": actor.id}


@operation("POST", f"{STUDY}/actors/rebind", status=201)
def rebind_actor(ctx: Context, asked: NewToken) -> Invitations:
    """Revoke an actor's key, and make the token with which a new key becomes the same actor."""
    actor = _lock_actor(ctx, asked)
    actors.revoke_actor(ctx.tx, actor, ctx.now)
    expires_at = ctx.now.seconds + asked.days * DAY
    invitation = invitations.replace_token(ctx.tx, actor.invitation_id, expires_at, asked.key, rebinding=True)
    assert invitation is not None
    ctx.journal.record(ctx.tx, "revocation", ctx.now, **actors.journal_hashes(actor))
    return {"invitations": [issued(ctx.origin, invitation)]}


@operation("POST", f"{STUDY}/exclusions", status=201)
def exclude_actor(ctx: Context, asked: NewExclusion) -> Affected:
    """Set a participant aside, for good. Results then appear both with and without them."""
    actor = _lock_actor(ctx, _with_fit_reason(ctx, asked))
    if (standing := exclusion_of(ctx.tx, actor)) not in (None, asked.reason):
        raise conflict(f"The participant is excluded already, and the record stands: {standing}")
    exclude_for_good(ctx.tx, named_study(ctx), {actor: asked.reason}, ctx.journal, ctx.now)
    return {"invitation_id": actor.invitation_id, "actor_id": actor.id}


@operation("POST", f"{STUDY}/actors/erase", role="admin", erases=True)
def erase_actor(ctx: Context, person: Person) -> erasure.Deletion:
    """Delete everything about an actor who cannot withdraw by key, and get the signed receipt."""
    actor, signer = _lock_actor(ctx, person), Keyring(ctx.secrets()).signer(ctx.tx)
    return erasure.erase_actor(ctx.tx, actor, "operator", signer, ctx.journal, ctx.now)


def actor_to_exclude(ctx: Context, asked: NewExclusion) -> actors.Actor:
    """It takes no lock, so it can be part of a read."""
    holder = ctx.tx.one(
        "SELECT id FROM actors WHERE invitation_id = ?", _place_of(ctx, _with_fit_reason(ctx, asked))
    )
    return _held(actors.find_actor(ctx.tx, holder[0]) if holder else None)


def _with_fit_reason(ctx: Context, asked: NewExclusion) -> NewExclusion:
    if asked.reason == FAILED_ATTENTION:
        raise invalid_field("reason", "Only a plan's attention items give this reason. Use other words")
    screen_reason(ctx, named_study(ctx), asked.reason)
    return asked


@contextmanager
def discarded_on_failure(steps: Steps) -> Iterator[list[invitations.Invitation]]:
    """Yields a list for new invitations, which would count as invited though nobody got their tokens.

    Add each before its commit, since a signal that comes during a commit is raised after it.
    """

    def discard(batch: Sequence[invitations.Invitation], ctx: Context) -> None:
        for invitation in batch:
            invitations.discard_invitation(ctx.tx, invitation)

    made: list[invitations.Invitation] = []
    try:
        yield made
    except BaseException:
        with suppress(StoreError):  # Then they stay, and can be reissued.
            for batch in batches(made):
                steps.write(partial(discard, batch))
        raise


def study_to_join(ctx: Context) -> Study:
    study = named_study(ctx)
    if study.status == "closed":
        raise conflict(f"The study {study.id} is closed, so nobody can be invited.")
    return study


def cohort_to_join(study: Study, typed: str | None) -> str:
    try:
        return cohort_to_invite(study.plan, typed)
    except ValueError as error:
        raise invalid_field("cohort", str(error)) from None


def issued(origin: str, invitation: invitations.Invitation) -> Issued:
    return {
        "invitation_id": invitation.id,
        "invitation_token": invitation.token,
        "link": join_link(origin, invitation.token),
        "origin": origin,
        "study_id": invitation.study_id,
        "cohort": invitation.cohort or None,
        "expires_at": invitation.expires_at,
    }


def _named_link(ctx: Context, person: Person) -> open_links.OpenLink | None:
    if person.label is not None or person.actor_id is not None:
        return None
    links = open_links.links_of(ctx.tx, named_study(ctx).id)
    return next((link for link in links if link.id == person.invitation_id), None)


def _place_of(ctx: Context, person: Person) -> str:
    """The ID of the person's invitation."""
    study = named_study(ctx)
    match person.label, person.invitation_id, person.actor_id:
        case str(label), None, None:
            label_hash = label_hasher(ctx.tx, study.id, ctx.secrets)(label)
            row = ctx.tx.one(
                "SELECT id FROM invitations WHERE study_id = ? AND label_hash = ?", study.id, label_hash
            )
        case None, str(given), None:
            row = ctx.tx.one("SELECT id FROM invitations WHERE study_id = ? AND id = ?", study.id, given)
        case None, None, str(given):
            row = ctx.tx.one(
                "SELECT invitation_id FROM actors WHERE study_id = ? AND id = ?", study.id, given
            )
        case _:
            raise invalid_field("label", "Name the person in one way: by label, by invitation or by actor")
    if row is None:
        detail = f"The study {study.id} has nobody by that label or ID. Someone who withdrew is forgotten."
        raise Refusal(Code.NOT_FOUND, detail)
    return str(row[0])


def _lock_actor(ctx: Context, person: Person) -> actors.Actor:
    return _held(actors.lock_holder(ctx.tx, _place_of(ctx, person)))


def _held(actor: actors.Actor | None) -> actors.Actor:
    if actor is None:
        raise conflict("No actor holds this invitation: it is unspent, or its actor withdrew.")
    return actor
