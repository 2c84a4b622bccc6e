"""Questions, and the form that their answers must have. Only a number or a served option is ever stored."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.protocol.strict_json import JsonObject


class Question(TypedDict):
    """The `options` of a question about records are the records' IDs, and are not repeated."""

    id: str
    type: str
    prompt: str
    options: NotRequired[list[str]]


def check_form(submission: JsonObject, questions: Sequence[Question], *, has_records: bool) -> None:
    """Every question, and no other, is answered with a value of its type."""
    for field in ("answer_ids", "answers") if has_records else ("answers",):
        if field not in submission:
            raise invalid_field(field, "Field required")
    answers, asked = submission["answers"], {question["id"] for question in questions}
    if missing := [question["id"] for question in questions if question["id"] not in answers]:
        raise invalid_field(f"answers.{missing[0]}", "Field required")
    if unasked := [name for name in answers if name not in asked]:
        raise invalid_field(f"answers.{unasked[0]}", "The run has no such question")
    for field, question, answer in _answered(submission, questions):
        match question["type"]:
            case "integer" if type(answer) is not int:
                raise invalid_field(field, "Give an integer")
            case "choice" if not isinstance(answer, str):
                raise invalid_field(field, "Give one of the question's options, as a string")
            case "id_set" | "id_list":
                if not isinstance(answer, list) or not all(isinstance(each, str) for each in answer):
                    raise invalid_field(field, "Give a list of IDs, as strings")
                if len(set(answer)) != len(answer):
                    raise invalid_field(field, "Give each ID once")


def check_options(submission: JsonObject, questions: Sequence[Question], record_ids: Collection[str]) -> None:
    """Call `check_form` first."""
    for field, question, answer in _answered(submission, questions):
        chosen = {answer} if isinstance(answer, str) else set(answer) if isinstance(answer, list) else set()
        if not chosen.issubset(question.get("options", record_ids)):
            allowed = "the question's options" if "options" in question else "the IDs of the task's records"
            raise invalid_field(field, f"Use only {allowed}")


def _answered(submission: JsonObject, questions: Sequence[Question]) -> Iterator[tuple[str, Question, Any]]:
    yield "answer_ids", {"id": "", "type": "id_set", "prompt": ""}, submission.get("answer_ids", [])
    for question in questions:
        yield f"answers.{question['id']}", question, submission["answers"][question["id"]]
