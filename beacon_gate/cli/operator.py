"""Commands for whoever runs the Gate."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beacon_gate.cli.output import print_cohorts, print_json
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.limits import INVITATION_LIFE

if TYPE_CHECKING:
    from beacon_gate.protocol.keys import PublicKey

app = typer.Typer()

_DAY = 24 * 3600

Study = Annotated[str, typer.Option(metavar="ID", help="The study.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def demo() -> None:
    """See a whole study on a throwaway server."""
    from beacon_gate.cli.demo import run_demo

    run_demo()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many processes serve.")] = 1,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve Prometheus metrics on this port too.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for metrics.")] = "127.0.0.1",
) -> None:
    """Serve the Gate.

    The first start makes the data folder, the signing key and the study `default`.
    """
    from beacon_gate.server.serve import serve
    from beacon_gate.settings import load_settings

    serve(
        load_settings(), host, port, workers, None if metrics_port is None else (metrics_host, metrics_port)
    )


@app.command()
def invite(
    study: Study = "default",
    cohort: Annotated[str, typer.Option(metavar="NAME", help="The cohort to join.")] = "default",
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many to make.")] = 1,
    days: Annotated[int, typer.Option(min=1, max=366, help="How long each is valid.")] = INVITATION_LIFE
    // _DAY,
    public_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A public JWK: only its key can enroll.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make single-use invitations.

    Each token is printed once and is not stored. Without --json, the tokens alone go to standard output.
    """
    from beacon_gate.ops import enrollment
    from beacon_gate.ops.gate import DEFAULT_ORIGIN, last_origin, open_store, system_clock
    from beacon_gate.settings import load_settings

    if public_key and count > 1:
        raise BeaconGateError("A key enrolls once, so --public-key goes with --count 1.")
    key = _read_public_key(public_key) if public_key else None
    name, settings = enrollment.cohort_name(cohort), load_settings()
    with closing(open_store(settings, create=True)) as store:
        served_at = store.read_blocking(last_origin)
        invitations = store.write_blocking(
            lambda tx: enrollment.invite(
                tx, study, name, system_clock(), count=count, life=days * _DAY, key=key
            )
        )
    origin = settings.public_url or served_at or DEFAULT_ORIGIN
    if not served_at:
        typer.echo(
            "No server has used this store yet. If yours is running, give this its settings.", err=True
        )
    if as_json:
        print_json(
            [
                {
                    "invitation_id": invitation.id,
                    "invitation_token": invitation.token,
                    "origin": origin,
                    "study_id": invitation.study_id,
                    "cohort": invitation.cohort,
                    "expires_at": invitation.expires_at,
                }
                for invitation in invitations
            ]
        )
    else:
        typer.echo(
            f"For cohort {name} of study {study} at {origin}, valid {days} days, shown once:", err=True
        )
        print("\n".join(invitation.token for invitation in invitations))


@app.command()
def stats(study: Study = "default", as_json: AsJson = False) -> None:
    """Show each cohort's funnel and accuracy."""
    from beacon_gate.ops.gate import open_store
    from beacon_gate.settings import load_settings
    from beacon_gate.study.statistics import cohort_statistics

    with closing(open_store(load_settings())) as store:
        cohorts = store.read_blocking(lambda tx: cohort_statistics(tx, study))
    if as_json:
        print_json({"study_id": study, "cohorts": [cohort.as_json() for cohort in cohorts]})
    elif cohorts:
        print_cohorts(cohorts)
    else:
        print(f"Nobody has been invited to the study {study}. Run `beacon-gate invite`.")


def _read_public_key(path: Path) -> "PublicKey":
    from beacon_gate.client.keys import KEY_FILE_BYTES
    from beacon_gate.files import read_bounded
    from beacon_gate.protocol.keys import PublicKey
    from beacon_gate.protocol.strict_json import parse_saved

    try:
        return PublicKey.from_jwk(parse_saved(read_bounded(path, KEY_FILE_BYTES)))
    except ValueError as error:
        raise BeaconGateError(
            f"{path} is not a public JWK as `beacon-gate keygen` prints it: {error}."
        ) from None
