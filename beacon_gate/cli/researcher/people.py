"""Commands that let people into a study, and that take their tokens and keys back."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beacon_gate.cli import options
from beacon_gate.cli.options import ActorId, AsJson, Days, InvitationId, Label, PublicKeyFile, Study
from beacon_gate.cli.output import confirm_at_terminal, print_json, printable, remark, remark_ignored
from beacon_gate.cli.researcher.arguments import Url, ask_at
from beacon_gate.cli.shown_once import shown_once
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.limits import DAY, INVITATION_LIFE, MOST_PLACES
from beacon_gate.protocol.origin import join_link
from beacon_gate.protocol.strict_json import JsonObject

if TYPE_CHECKING:
    from beacon_gate.readers.people_table import People

app = typer.Typer()
roster_app = options.group("roster", "Invite people from a table.", app)
token_app = options.group("token", "Revoke or reissue an unspent token, or an open link.", app)
actor_app = options.group("actor", "Revoke an enrolled actor, give it a new key, or erase it.", app)

_DAYS = INVITATION_LIFE // DAY
_LABELS_SHOWN = 3
_AGAIN = "Run this again, which voids it and prints another."
_REISSUE = (
    "Run this again with --reissue. That replaces the unspent token of every row, "
    "so leave out those whose tokens you have sent."
)

AsLinks = Annotated[bool, typer.Option("--links", help="Print links for a browser, in place of tokens.")]


@app.command()
def invite(
    study: Study = "default",
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cohort to join, unless the study draws it.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many to make.")] = 1,
    is_open: Annotated[
        bool, typer.Option("--open", help="Make one link for many people, such as a panel's.")
    ] = False,
    places: Annotated[
        int | None, typer.Option(min=1, max=MOST_PLACES, help="With --open: how many people it takes.")
    ] = None,
    days: Days = _DAYS,
    public_key: PublicKeyFile = None,
    url: Url = None,
    as_links: AsLinks = False,
    as_json: AsJson = False,
) -> None:
    """Make single-use invitations, or one open link with a number of places.

    Each token is printed once and is not stored. Without --json or --links, the tokens alone go to standard
    output, and a terminal is shown their links too.
    """
    from beacon_gate.research.operations import open_links, people

    if is_open != (places is not None):
        raise BeaconGateError("An open link needs both --open and --places, such as --open --places 100.")
    if is_open:
        if public_key or count > 1:
            raise BeaconGateError("An open link is one link for any key. Leave out --count and --public-key.")
        with shown_once("The link", "Run this again. Nobody can use a link whose token nobody has."):
            reply = ask_at(url, open_links.create_open_link, study, cohort=cohort, places=places, days=days)
            _print_tokens(reply["invitations"], days, as_links, as_json)
        if not as_json:
            link_id = reply["invitations"][0]["invitation_id"]
            remark(
                f"It has {places:,} places. `beacon-gate token revoke` knows it as --invitation {link_id}."
            )
        return
    if public_key and count > 1:
        raise BeaconGateError("A key enrolls once, so --public-key goes with --count 1.")
    jwk = _read_public_key(public_key)
    remedy = (
        f"Run this again. `beacon-gate people --study {study} --state invited` lists the newest first: "
        "`token revoke` or `token reissue` any whose token you lack."
    )
    with shown_once("Tokens", remedy):
        reply = ask_at(url, people.invite, study, cohort=cohort, count=count, days=days, public_key=jwk)
        _print_tokens(reply["invitations"], days, as_links, as_json)


@roster_app.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or xlsx: label, and optionally cohort and public_key.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new file for tokens and links: CSV, or .json.")
    ],
    study: Study,
    label_column: options.LabelColumn = None,
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cohort of each row that names none.")
    ] = None,
    days: Days = _DAYS,
    allow_new: Annotated[
        bool, typer.Option("--allow-new", help="Invite new labels though someone has withdrawn.")
    ] = False,
    reissue: Annotated[
        bool, typer.Option("--reissue", help="Also replace the tokens not yet spent.")
    ] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Invite everyone on a roster who is not invited yet.

    If a row is wrong nobody is invited, and it is safe to run twice.
    The Gate keeps no label, and tokens go to --out alone.
    """
    from beacon_gate.cli.output import working
    from beacon_gate.files import require_folder_of, write_private
    from beacon_gate.readers.faults import some_rows
    from beacon_gate.readers.roster import invitations_file, read_roster
    from beacon_gate.research.operations.roster import import_roster

    require_folder_of(out)
    if out.suffix.lower() == ".xlsx":
        raise BeaconGateError("--out is written as CSV or JSON. Give it the ending .csv or .json.")
    with working("Reading"):
        table = read_roster(file, label_column)
    remark_on_table(table)
    rows = [{"row": row, **cells, "cohort": cells.get("cohort") or cohort} for row, cells in table.records]
    terms = {"days": days, "reissue": reissue, "allow_new": allow_new}
    is_taken = out.exists() or out.is_symlink()
    with shown_once("Tokens", _REISSUE), working("Importing"):
        done = ask_at(url, import_roster, study, rows=rows, **terms, dry_run=is_taken)
        if invitations := done.pop("invitations"):
            write_private(out, invitations_file(out, invitations))
    if is_taken and done["new"] + done["reissued"]:
        raise BeaconGateError(f"{out} exists, and may hold tokens. Nobody was invited. Choose another --out.")
    where = (
        f"The tokens are in {out}." if invitations else f"There are no new tokens, so {out} was not written."
    )
    counts = "{new:,} invited, {reissued:,} reissued, {unchanged:,} imported before.".format_map(done)
    print_json(done) if as_json else print(printable(f"{counts} {where}"))
    if left_out := done.get("left_out"):
        remark(
            f"Not invited: {some_rows(left_out, 'row')}. The Gate forgets who withdrew, so they may "
            "be theirs. Import any that are not with --allow-new."
        )
    if done["unchanged"] and not reissue:
        remark(f"Do you lack the tokens of those imported before? {_REISSUE}")


@token_app.command("revoke")
def revoke_invitation(
    study: Study = "default", label: Label = None, invitation: InvitationId = None, url: Url = None
) -> None:
    """Void a token that has not been spent, or an open link."""
    from beacon_gate.research.operations import people

    done = ask_at(url, people.revoke_invitation, study, label=label, invitation_id=invitation)
    print(printable(f"Revoked {done['invitation_id']}."))


@token_app.command()
def reissue(
    study: Study = "default",
    label: Label = None,
    invitation: InvitationId = None,
    days: Days = _DAYS,
    public_key: PublicKeyFile = None,
    url: Url = None,
    as_links: AsLinks = False,
    as_json: AsJson = False,
) -> None:
    """Print a new token, which voids the earlier one."""
    from beacon_gate.research.operations import people

    terms = {"days": days, "public_key": _read_public_key(public_key)}
    with shown_once("A new token", _AGAIN):
        reply = ask_at(url, people.reissue_invitation, study, label=label, invitation_id=invitation, **terms)
        _print_tokens(reply["invitations"], days, as_links, as_json)


@actor_app.command("revoke")
def revoke_actor(
    study: Study = "default",
    label: Label = None,
    invitation: InvitationId = None,
    actor: ActorId = None,
    url: Url = None,
) -> None:
    """End an actor's sessions and its part in the study.

    Its runs stay, and its key can still export them and withdraw.
    """
    from beacon_gate.research.operations import people

    done = ask_at(url, people.revoke_actor, study, label=label, invitation_id=invitation, actor_id=actor)
    print(printable(f"Revoked {done['actor_id']}."))


@actor_app.command()
def rebind(
    study: Study = "default",
    label: Label = None,
    invitation: InvitationId = None,
    actor: ActorId = None,
    days: Days = _DAYS,
    public_key: PublicKeyFile = None,
    url: Url = None,
    as_links: AsLinks = False,
    as_json: AsJson = False,
) -> None:
    """Revoke a lost key, and print a token for a new one.

    The key that enrolls with the token is the same actor, with the same runs.
    """
    from beacon_gate.research.operations import people

    person = {"label": label, "invitation_id": invitation, "actor_id": actor}
    jwk = _read_public_key(public_key)
    with shown_once("A new token", _AGAIN):
        reply = ask_at(url, people.rebind_actor, study, **person, days=days, public_key=jwk)
        _print_tokens(reply["invitations"], days, as_links, as_json)


@actor_app.command()
def erase(
    study: Study = "default",
    label: Label = None,
    invitation: InvitationId = None,
    actor: ActorId = None,
    yes: options.Yes = False,
    url: Url = None,
) -> None:
    """Erase someone who cannot withdraw by key, and print the receipt."""
    from beacon_gate.research.operations import people

    confirm_at_terminal("Delete this actor and all its runs, for good?", yes)
    print_json(ask_at(url, people.erase_actor, study, label=label, invitation_id=invitation, actor_id=actor))


def remark_on_table(table: "People") -> None:
    """So that a wrong column, or a row that is nobody, is seen at once."""
    from beacon_gate.readers.faults import some_rows

    remark_ignored(table.ignored_columns)
    for what in dict.fromkeys(table.skipped.values()):
        remark(
            f"Skipped {some_rows([row for row, its in table.skipped.items() if its == what], 'row')}: {what}."
        )
    if labels := [cells["label"] for _, cells in table.records[:_LABELS_SHOWN] if "label" in cells]:
        remark(f"The first labels of {len(table.records):,}: {', '.join(map(repr, labels))}.")


def _print_tokens(invitations: list[JsonObject], days: int, as_links: bool, as_json: bool) -> None:
    if as_json:
        print_json(invitations)
        return
    first = invitations[0]
    cohort = f"cohort {first['cohort']}" if first["cohort"] else "a randomised cohort"
    remark(f"For {cohort} of study {first['study_id']} at {first['origin']}, valid {days} days, shown once:")
    tokens, links = ("\n".join(each[name] for each in invitations) for name in ("invitation_token", "link"))
    print(printable(links if as_links else tokens))
    if not as_links:
        # A script that captures the tokens may well be logging standard error.
        pattern = f"{join_link(first['origin'], 'TOKEN')}, which --links prints whole"
        remark(f"To take part in a browser:\n{links if sys.stdout.isatty() else pattern}")


def _read_public_key(path: Path | None) -> dict[str, str] | None:
    from beacon_gate.files import read_bounded
    from beacon_gate.protocol.keys import KEY_FILE_BYTES, PublicKey
    from beacon_gate.protocol.strict_json import parse_saved

    try:
        return PublicKey.from_jwk(parse_saved(read_bounded(path, KEY_FILE_BYTES))).jwk if path else None
    except ValueError as error:
        raise BeaconGateError(
            f"{path} is not a public JWK as `beacon-gate new-key` prints it: {error}."
        ) from None
