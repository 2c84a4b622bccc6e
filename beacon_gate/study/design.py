"""A study as its researcher wrote it. A field's description is the cure for a wrong value."""

import re
import unicodedata
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import RUN_TIME_LIMIT
from beacon_gate.scoring.results import Outcome
from beacon_gate.scoring.subjects import AnalysedRun

MOST_ITEMS = 5000
MOST_PER_RUN = 100
COHORT_NAME_LENGTH = 64
CODE_PLACEHOLDER = "{code}"
ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
ID_RULE = "Use up to 64 letters, digits, hyphens, dots or underscores, starting with a letter or a digit"

Policy = Literal["study_all", "protected"]
QuestionType = Literal["integer", "choice", "id_set", "id_list"]

_HOST_AND_PORT = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def cohort_name(typed: str) -> str:
    """One spelling for names that look the same."""
    name = unicodedata.normalize("NFC", typed.strip())
    if not 0 < len(name) <= COHORT_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"A cohort's name is 1 to {COHORT_NAME_LENGTH} printable characters")
    return name


def _prose(typed: str) -> str:
    text = unicodedata.normalize("NFC", typed.replace("\r\n", "\n").strip())
    if not text:
        raise ValueError("It is empty")
    if _CONTROL.search(text):
        raise ValueError("It has a control character")
    return text


def _line(typed: str) -> str:
    return _prose(" ".join(typed.split()))


def _return_url(typed: str) -> str:
    url = typed.strip()
    parts = urlsplit(url)
    if parts.scheme != "https" or not _HOST_AND_PORT.fullmatch(parts.netloc):
        raise ValueError("It must be https:// and then an ASCII host name, with no user or password")
    if not url.isprintable() or " " in url:
        raise ValueError("It has a space or a control character")
    if re.search("[{}]", url.replace(CODE_PLACEHOLDER, "")):
        raise ValueError(f"The only placeholder is {CODE_PLACEHOLDER}")
    return url


def _public_jwk(given: Any) -> dict[str, str]:
    return (PublicKey.from_text(given) if isinstance(given, str) else PublicKey.from_jwk(given)).jwk


def _like_options(answer: Any) -> Any:
    if isinstance(answer, list):
        return [_line(each) if isinstance(each, str) else each for each in answer]
    return _line(answer) if isinstance(answer, str) else answer


def _as_text(given: Any) -> Any:
    return str(given) if type(given) is int else given


Name = Annotated[str, AfterValidator(cohort_name)]
Line = Annotated[str, Field(max_length=200), AfterValidator(_line)]
Prose = Annotated[str, Field(max_length=20_000), AfterValidator(_prose)]
ReturnUrl = Annotated[str, Field(max_length=2000), AfterValidator(_return_url)]
Jwk = Annotated[dict[str, str], BeforeValidator(_public_jwk)]


class Cohort(Fields):
    name: Name = Field(description='Name the cohort, such as name = "agents"')
    product: Line | None = None
    model: Line | None = None
    version: Line | None = None


class Assignment(Fields):
    method: Literal["roster", "blocks"] = "roster"
    block_size: int | None = Field(None, ge=2, le=1000)
    cohorts: list[Name] | None = None


class Item(Fields):
    """A plan holds its items without their `answer`."""

    id: str = Field(pattern=ID_PATTERN, description=ID_RULE)
    type: QuestionType = Field(description="Give integer, choice, id_set or id_list")
    prompt: Prose = Field(description="Give the question's text")
    options: list[Line] = Field([], max_length=200)
    answer: Annotated[Any, AfterValidator(_like_options)] = None
    cohort: Name | None = None


class Task(Fields):
    kind: Literal["records", "items"] = "records"
    items: list[Item] = Field([], max_length=MOST_ITEMS, description="Name a CSV, xlsx or JSON file")
    per_run: int | None = Field(None, ge=1, le=MOST_PER_RUN)
    instructions: Prose | None = None


class Issuer(Fields):
    name: Line = Field(description='Name the issuer, such as name = "our lab"')
    public_key: Jwk = Field(description='Give the "x" of the public key that `beacon-gate keygen` prints')


class PlannedComparison(Fields):
    cohorts: list[Name] = Field(min_length=2, max_length=2, description='Name two cohorts: ["a", "b"]')
    outcome: Outcome = "accuracy"


class Design(Fields):
    """A plan holds its design without the `seed`."""

    id: str = Field(pattern=ID_PATTERN, description=ID_RULE)
    title: Line = Field(description='Give the study a title, such as title = "A pilot"')
    seed: Annotated[Line, BeforeValidator(_as_text)] | None = Field(None, repr=False)
    consent: Prose | None = Field(None, description="Leave the key out to ask for no consent")
    return_url: ReturnUrl | None = Field(
        None, description="Give one such as https://panel.example/?cc={code}"
    )
    policies: list[Policy] = Field(["study_all"], min_length=1, max_length=2)
    runs_per_participant: int = Field(1, ge=1, le=1000)
    time_limit_seconds: int = Field(RUN_TIME_LIMIT, ge=1, le=30 * 24 * 3600)
    retention_days: int | None = Field(None, ge=0, le=36_500)
    analysed_run: AnalysedRun = "first"
    cohorts: list[Cohort] = Field(min_length=1, max_length=100, description="Add a [[cohorts]] with a name")
    assignment: Assignment = Assignment()
    task: Task = Task()
    issuers: list[Issuer] = Field([], max_length=20)
    comparisons: list[PlannedComparison] = Field([], max_length=200)

    @property
    def cohort_names(self) -> list[str]:
        return [cohort.name for cohort in self.cohorts]

    @property
    def arms(self) -> list[str]:
        """The cohorts that are filled by randomisation."""
        return (self.assignment.cohorts or self.cohort_names) if self.assignment.method == "blocks" else []

    @property
    def block_size(self) -> int:
        return self.assignment.block_size or 2 * len(self.arms)
