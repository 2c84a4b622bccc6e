"""Open links, for a panel that sends everyone to one address. They are revoked as invitations are."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from beacon_gate.identity.labels import ensure_label_key
from beacon_gate.identity.open_links import OpenLink, count_enrollments, create_link, links_of
from beacon_gate.operation import Context
from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.limits import DAY, INVITATION_LIFE, MOST_PLACES
from beacon_gate.research.operations import STUDY, conflict, key_to_write_with, named_study, operation
from beacon_gate.research.operations.people import Days, Invitations, cohort_to_join, issued, study_to_join
from beacon_gate.study.places import has_room, places_taken
from beacon_gate.study.studies import Study

MOST_LINKS = 1000

LinkState = Literal["open", "full", "expired", "revoked", "closed"]


class NewLink(Fields):
    places: Annotated[int, Field(ge=1, le=MOST_PLACES)]
    cohort: str | None = None
    days: Days = INVITATION_LIFE // DAY


class ListedLink(TypedDict):
    """`enrolled` counts all who ever came by it, and `taken` those who hold a place now."""

    invitation_id: str
    cohort: str | None
    state: LinkState
    places: int
    taken: int
    enrolled: int
    created_at: int
    expires_at: int


class Links(TypedDict):
    links: list[ListedLink]


@operation("POST", f"{STUDY}/open-links", status=201)
def create_open_link(ctx: Context, asked: NewLink) -> Invitations:
    """Make one link with a number of places. Its token is shown once."""
    study = study_to_join(ctx)
    cohort = cohort_to_join(study, asked.cohort)
    if len(links_of(ctx.tx, study.id)) >= MOST_LINKS:
        raise conflict(f"A study has at most {MOST_LINKS:,} open links. Reissue one that has places left.")
    ensure_label_key(ctx.tx, study.id, key_to_write_with(ctx))
    made = create_link(ctx.tx, study.id, cohort, ctx.now, life=asked.days * DAY, places=asked.places)
    return {"invitations": [issued(ctx.origin, made)]}


@operation("GET", f"{STUDY}/open-links", role="viewer")
def list_open_links(ctx: Context) -> Links:
    """List the study's open links, oldest first, with how many places are taken."""
    study = named_study(ctx)
    return {
        "links": [
            {
                "invitation_id": link.id,
                "cohort": link.cohort or None,
                "state": _state(ctx, study, link),
                "places": link.places,
                "taken": places_taken(ctx.tx, link, ctx.now),
                "enrolled": count_enrollments(ctx.tx, link),
                "created_at": link.created_at,
                "expires_at": link.expires_at,
            }
            for link in links_of(ctx.tx, study.id)
        ]
    }


def _state(ctx: Context, study: Study, link: OpenLink) -> LinkState:
    if link.revoked:
        return "revoked"
    if study.status == "closed":
        return "closed"
    if ctx.now.seconds >= link.expires_at:
        return "expired"
    return "open" if has_room(ctx.tx, link, ctx.now) else "full"
