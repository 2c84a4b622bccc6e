"""Every column of the exports, as a Frictionless Data Package has it, and what each format holds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.analysis import Block, Frame
from beacon_gate.scoring.call_history import EXCERPT
from beacon_gate.scoring.results import About


class Resource(NamedTuple):
    """`fields` gives each column's type and meaning. A `parent`'s key is in this table too."""

    name: str
    description: str
    key: Sequence[str]
    fields: Mapping[str, tuple[str, str]]
    parent: "Resource | None" = None


_WHO = {
    "participant": ("string", "A random pseudonym, new in each export."),
    "cohort": ("string", "The participant's cohort."),
}
_RUN_NUMBER = ("integer", "Counts a participant's runs from 1, in the order of their creation.")
_UNKNOWN = "Empty if the Gate's clock was set back meanwhile."
_WITHHELD = "Empty while the study is open, if the question has a key."

_PARTICIPANTS = Resource(
    "participants",
    "One row for each participant who enrolled and was not erased. To get all who were assigned, as "
    "the primary comparisons have them, add those counted in withdrawals.",
    ["participant"],
    {
        **_WHO,
        "consented": ("boolean", "Agreed to a consent text. Empty if the study had none."),
        "excluded": ("boolean", "The researcher, or the plan, set the participant aside."),
        "exclusion_reason": ("string", "The reason that the researcher, or the plan, recorded."),
        "runs_started": ("integer", "How many runs the participant started."),
        "analysed_run": ("integer", "The run_number that stands for the participant. Empty if none started."),
        "completed": ("boolean", "The analysed run was sealed."),
        "correct": (
            "boolean",
            "Every answer of the analysed run was right. False if not completed. Empty if none has a key.",
        ),
        "score": ("number", "The share of its answers that were right. 0 if not completed."),
        "seconds": ("number", f"From its start to its submission, if it was completed. {_UNKNOWN}"),
        "declined": ("boolean", "Said no to a consent text, perhaps to an amended one."),
    },
)
_RUNS = Resource(
    "runs",
    "One row for each run. A participant's runs are not independent of each other.",
    ["participant", "run_number"],
    {
        **_WHO,
        "run_number": _RUN_NUMBER,
        "analysed": ("boolean", "This run stands for the participant in the statistics."),
        "version": ("integer", "The version of the study that the run had. Each above 1 is an amendment."),
        "declared_mode": ("string", "Declared by the participant, and not checked."),
        "policy_id": ("string", "study_all, or protected: the action needs an attestation."),
        "status": ("string", "created, started, sealed, or expired: at its deadline or the study's close."),
        "started_on": ("date", "The day of its start, in UTC."),
        "committed": ("boolean", "Its action was committed."),
        "attested": ("boolean", "A trusted issuer attested who or what took it."),
        "correct": ("boolean", "Every answer was right. Empty unless sealed."),
        "score": ("number", "The share of its answers that were right. Empty unless sealed."),
        "seconds": ("number", f"From its start to its submission, if it was sealed. {_UNKNOWN}"),
    },
    _PARTICIPANTS,
)
_ANSWERS = Resource(
    "answers",
    "One row for each answer, also of a run that was not finished.",
    ["participant", "run_number", "question"],
    {
        **_WHO,
        "run_number": _RUN_NUMBER,
        "question": ("string", "The question's ID."),
        "answer": (
            "string",
            f"A number, text, an option or a JSON list. Empty if skipped, or none was read. {_WITHHELD}",
        ),
        "correct": ("boolean", "The answer was right. Empty if the question has no key."),
        "position": ("integer", "The question's place in its run, from 1."),
        "seconds": ("number", f"From the run's start until the Gate recorded the answer. {_UNKNOWN}"),
        "reading": ("string", "Of a model's reply: read, no_answer or cut_off. The last two are wrong."),
        "stop_reason": ("string", "Why the model stopped, as its endpoint declared."),
        "input_tokens": ("integer", "As the endpoint declared."),
        "output_tokens": ("integer", "As the endpoint declared."),
        "reply": ("string", f"The model's whole reply. {_WITHHELD}"),
        "options_shown": ("string", "A JSON list of the options in this run's order, if they were shuffled."),
    },
    _RUNS,
)
_WITHDRAWALS = Resource(
    "withdrawals",
    "Those who withdrew or were erased have no rows. Among all assigned, each is not correct and scores 0.",
    ["cohort"],
    {
        "cohort": ("string", "The cohort."),
        "withdrawn": ("integer", "How many of it withdrew or were erased."),
        "excluded": ("integer", "How many of those had been excluded."),
    },
)
_SECRET = "Empty while the study is open."
_TASKS = Resource(
    "tasks",
    "One row for each task with tools that has ended, or was begun in a run that has.",
    ["participant", "run_number", "task"],
    {
        **_WHO,
        "run_number": _RUN_NUMBER,
        "task": ("string", "The item's ID."),
        "ended": ("boolean", "The participant ended it. If not, it is judged by what it had done."),
        "success": ("boolean", "Each required call succeeded, and its check matched. Empty after a fault."),
        "violation": ("boolean", "A forbidden call was tried. Empty after a fault."),
        "fault": ("string", "environment or endpoint, if one of them failed."),
        "cause": ("string", "How the environment failed."),
        "calls": ("integer", "How many calls were tried."),
        "unmet": ("string", f"Why it is no success. {_SECRET}"),
    },
    _RUNS,
)
_CALLS = Resource(
    "calls",
    "One row for each call that those tasks tried.",
    ["participant", "run_number", "task", "number"],
    {
        **_WHO,
        "run_number": _RUN_NUMBER,
        "task": ("string", "The item's ID."),
        "number": ("integer", "Counts a task's calls from 1."),
        "tool": ("string", f"The tool's name. {_SECRET}"),
        "arguments": ("string", f"As JSON, exactly as they were sent. {_SECRET}"),
        "guarded": ("boolean", "It needed a permit."),
        "outcome": ("string", "ok, error, unknown, not_made, denied, or prepared and never committed."),
        "broke": ("string", f"The rule that it broke, if any. {_SECRET}"),
        "seconds": ("number", f"From the run's start until it was asked for. {_UNKNOWN}"),
        "duration": ("number", f"Seconds from then until its result. {_UNKNOWN}"),
        "result": ("string", f"The first {EXCERPT:,} characters of its text. {_SECRET}"),
    },
    _TASKS,
)
DATASET = (_PARTICIPANTS, _RUNS, _ANSWERS, _WITHDRAWALS)
FIRST_DATASET = (
    _PARTICIPANTS._replace(fields=dict(list(_PARTICIPANTS.fields.items())[:11])),
    _RUNS,
    _ANSWERS._replace(fields=dict(list(_ANSWERS.fields.items())[:6])),
    _WITHDRAWALS,
)


def data_package(about: About, resources: Sequence[Resource]) -> JsonObject:
    latest = about["versions"][-1]
    return {
        "name": about["study_id"].lower(),
        "title": about["title"],
        "description": (
            f"Version {latest['version']} of the study, whose plan has the digest {latest['plan_digest']}, "
            f"exported while {about['status']}. Text that a spreadsheet would run as a formula has an "
            "apostrophe put before it."
        ),
        "resources": [
            *map(_table, resources),
            {
                "name": "statistics",
                "path": "statistics.json",
                "format": "json",
                "mediatype": "application/json",
            },
        ],
    }


def _table(resource: Resource) -> JsonObject:
    schema: JsonObject = {
        "fields": [
            {"name": name, "type": kind, "description": meaning}
            for name, (kind, meaning) in resource.fields.items()
        ],
        "primaryKey": resource.key,
    }
    if parent := resource.parent:
        schema["foreignKeys"] = [
            {"fields": parent.key, "reference": {"resource": parent.name, "fields": parent.key}}
        ]
    return {
        "name": resource.name,
        "description": resource.description,
        "path": f"{resource.name}.csv",
        "profile": "tabular-data-resource",
        "format": "csv",
        "mediatype": "text/csv",
        "encoding": "utf-8",
        "dialect": {"delimiter": ","},
        "schema": schema,
    }


class ExportFormat(NamedTuple):
    """A released format never changes: a new figure or column needs a new one."""

    blocks: frozenset[Block]
    resources: Sequence[Resource]

    def tables(self, frame: Frame) -> list[Resource]:
        """Each table that is about participants has a column for each of the study's factors."""
        factors = {
            factor_column(each["name"]): ("string", f"The level of {each['name']}. Empty if no run started.")
            for each in (frame.experiment.facts["factors"] if frame.experiment else ())
        }
        return [
            each._replace(fields={**each.fields, **factors}) if "participant" in each.fields else each
            for each in (*self.resources, *((_TASKS, _CALLS) if frame.tools else ()))
        ]


def factor_column(name: str) -> str:
    return f"factor_{name}"


EXPORT_FORMATS = {
    "beacon-gate-study/1": ExportFormat(frozenset(), FIRST_DATASET),
    "beacon-gate-study/2": ExportFormat(
        frozenset(
            {
                Block.ITEMS,
                Block.LATE_EXCLUSIONS,
                Block.EXPERIMENT,
                Block.TOOLS,
                Block.UNKNOWN_TIMES,
                Block.RESTORED,
            }
        ),
        DATASET,
    ),
}
FIRST_FORMAT, *_, EXPORT_FORMAT = EXPORT_FORMATS
