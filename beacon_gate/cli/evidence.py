"""Checking evidence offline."""

from pathlib import Path
from typing import Annotated

import typer

from beacon_gate.cli.output import print_assessment, printable

app = typer.Typer()

FILE_BYTES = 8 * 1024 * 1024

_NOT_RESCORED = (
    "The answers could not be scored again: their key is withheld. "
    "Once the study closes, the run's evidence has the opening."
)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A run's evidence, or a deletion's reply.")],
    trust: Annotated[Path, typer.Option(metavar="FILE", help="A saved /.well-known/beacon-gate.")],
) -> None:
    """Check a run's evidence offline.

    Checks the seal and the chain, and scores the run again unless its answer key is withheld. Exits 0 if
    verified, 1 if not, and 2 if it could not be checked.
    """
    from beacon_gate.files import read_bounded
    from beacon_gate.verify import TrustRoot, VerificationError, verify_receipt, verify_run
    from beacon_gate.verify.documents import read_document

    root = TrustRoot.parse(read_bounded(trust, FILE_BYTES))
    document = read_document(read_bounded(file, FILE_BYTES), "evidence")
    try:
        if "receipt" in document and "format" not in document:
            deletion = verify_receipt(document["receipt"], root)
            print(printable(f"Verified: key {deletion.signer} signed the deletion of {deletion.actor_hash}."))
        else:
            run = verify_run(document, root)
            print(f"Verified: key {run.signer} sealed these events, and they give this assessment.")
            print("The answers were scored again." if run.rescored else _NOT_RESCORED)
            print_assessment(run.assessment, run.checks)
    except VerificationError as error:
        print(printable(f"NOT VERIFIED: {error}."))
        raise typer.Exit(1) from None
