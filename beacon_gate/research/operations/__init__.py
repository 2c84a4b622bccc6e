"""What a researcher can do to a study, by a command or under `/api/v1/studies`.

Every module of this folder is loaded, so a function that is declared with `@operation` needs no other entry.
"""

from importlib import import_module
from pkgutil import iter_modules

from pydantic import BaseModel

from beacon_gate.ledger.keyring import ensure_signing_key
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.operation import Api, Context, Effect, Operation
from beacon_gate.protocol.fields import STRICT
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.study.studies import Study, ensure_default_study, find_study, study_ids

STUDIES = "/api/v1/studies"
STUDY = f"{STUDIES}/{{study_id}}"


def _confined_and_audited(operation: Operation, ctx: Context, request: BaseModel) -> object:
    if writes := operation.effect is Effect.WRITE:
        ensure_default_study(ctx.tx, ctx.now)  # Its lock makes researchers take turns, and no participant.
    # An export must make its snapshot's first read, so the server checks an analysis's study beforehand.
    if ctx.path_id and operation.effect is not Effect.ANALYSE:
        named_study(ctx)
    reply = operation.apply(ctx, ctx.path_id, request)
    if writes:
        audit_step(ctx, operation.name, ctx.path_id)
    return reply


def audit_step(ctx: Context, name: str, study_id: str) -> None:
    [(workspace,)] = ctx.tx.all("SELECT workspace_id FROM studies WHERE id = ?", study_id)
    ctx._replace(workspace=workspace).audit(f"study.{name}", study_id)


_REFUSALS = {"GET": (Code.NOT_FOUND,), "POST": (Code.NOT_FOUND, Code.CONFLICT)}
RESEARCH = Api(STRICT, RESEARCH_BODY_BYTES, _REFUSALS, _confined_and_audited)
operation = RESEARCH.operation


def research_operations() -> dict[str, Operation]:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return RESEARCH.operations


def named_study(ctx: Context) -> Study:
    """Another workspace's study is as unknown as one that does not exist."""
    study_id = ctx.path_id
    study = find_study(ctx.tx, study_id) if study_id.isprintable() else None
    if study is None or ctx.workspace not in (None, study.workspace_id):
        known = ", ".join(study_ids(ctx.tx, ctx.workspace)) or "none yet"
        raise Refusal(Code.NOT_FOUND, f"There is no study {study_id[:80]!r}. The studies are: {known}.")
    return study


def key_to_write_with(ctx: Context) -> SecretsKey:
    """The signing key is the store's witness of its secrets key, so nothing is written under another."""
    secrets = ctx.secrets()
    ensure_signing_key(ctx.tx, secrets, ctx.now)
    return secrets


def conflict(detail: str) -> Refusal:
    return Refusal(Code.CONFLICT, detail)
