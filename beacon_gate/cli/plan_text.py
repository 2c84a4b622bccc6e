"""A study's plan, for `study show`."""

from collections.abc import Iterator

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.study.design import Design


def describe_study(study: JsonObject) -> str:
    lines = [(name, study[name]) for name in ("study_id", "title", "workspace", "status")]
    if "design" in study["plan"]:
        lines += _design_lines(Design.model_validate(study["plan"]["design"]))
    else:
        lines += [("task", "records, for any cohort and any number of runs")]
    lines += [("consent", f"digest {study['consent_digest']}" if study["consent_digest"] else "not asked")]
    lines += [
        (f"version {each['version']}", f"{each['plan_digest']} {each['reason'] or ''}")
        for each in study["versions"]
    ]
    return "\n".join(f"{name:<13}{value}".rstrip() for name, value in lines)


def _design_lines(design: Design) -> Iterator[tuple[str, str]]:
    for cohort in design.cohorts:
        declared = ", ".join(filter(None, (cohort.product, cohort.model, cohort.version)))
        yield "cohort", f"{cohort.name} (declared: {declared})" if declared else cohort.name
    randomised = f"{', '.join(design.arms)} randomised in blocks of {design.block_size}"
    yield "assignment", randomised if design.arms else "by the roster"
    task = design.task
    yield (
        "task",
        f"{len(task.items):,} items, {task.per_run or 'all'} in each run" if task.items else task.kind,
    )
    yield (
        "runs",
        f"{design.runs_per_participant} each, of which the {design.analysed_run} started is analysed",
    )
    yield "time limit", f"{design.time_limit_seconds:,} s"
    if design.retention_days is not None:
        yield "retention", f"{design.retention_days:,} days after the close"
    if design.return_url:
        yield "return URL", design.return_url
    yield "policies", ", ".join(design.policies)
    yield from (("issuer", f"{issuer.name} {issuer.public_key['x']}") for issuer in design.issuers)
    yield from (("comparison", f"{each.outcome}: {' vs '.join(each.cohorts)}") for each in design.comparisons)
