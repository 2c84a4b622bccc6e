"""A study's statistics, as `stats --format json` prints them.

Where there is not enough data for an estimate it is None, never NaN. Intervals are 95%.
"""

from typing import Literal

from typing_extensions import TypedDict

Outcome = Literal["accuracy", "score", "time"]
Population = Literal["assigned", "completers"]


class Interval(TypedDict):
    share: float
    low: float
    high: float


class Rate(TypedDict):
    """`count` of `of` participants, with Wilson's interval."""

    count: int
    of: int
    share: float | None
    low: float | None
    high: float | None


class Funnel(TypedDict):
    """Participants who reached each stage in any run. One who withdrew is in `invited` and `withdrawn` only.

    `consented` is None where the study has never had a consent text. `correct` and `accuracy` are of the
    analysed run, among those who started.
    """

    cohort: str
    invited: int
    enrolled: int
    consented: int | None
    started: int
    committed: int
    sealed: int
    expired: int
    withdrawn: int
    excluded: int
    correct: int
    accuracy: Interval | None


class Performance(TypedDict):
    """`accuracy`: every answer was right. `mean_score`: the mean share of right answers."""

    accuracy: Rate
    mean_score: float | None


class QuestionRate(Rate):
    question: str


class ModeRate(Rate):
    declared_mode: str


class VersionRate(Rate):
    """`runs` counts every started run of this version, analysed or not."""

    version: int
    runs: int


class Times(TypedDict):
    """Of the analysed runs. The median is over all that started, an unfinished one counting as never.

    `curve` is [seconds, share of those who started that had finished by then], ascending.
    """

    started: int
    finished: int
    expired: int
    in_progress: int
    median_seconds: float | None
    completers_mean_seconds: float | None
    curve: list[tuple[float, float]]


class PassK(TypedDict):
    """The chance that k runs are all correct: the mean of C(c,k)/C(n,k) over participants with n >= k."""

    k: int
    participants: int
    estimate: float | None


class CohortAnalysis(TypedDict):
    """`assigned` is all who enrolled, even if they withdrew; one with no sealed analysed run scores 0.

    `completers` sealed their analysed run, and `questions` is among them. `declared_modes` and `versions`
    are among those who started. `pass_k` is empty where no run was repeated.
    """

    cohort: str
    assigned: Performance
    completers: Performance
    questions: list[QuestionRate]
    time: Times
    pass_k: list[PassK]
    declared_modes: list[ModeRate]
    versions: list[VersionRate]


class Comparison(TypedDict):
    """The first cohort minus the second: in shares, or in seconds for `time`.

    Accuracy has Newcombe's interval and Fisher's exact test; score and time have Welch's. `p_holm` is
    adjusted within the `family`. `planned_in` is the version of the study that first planned it, and None
    if it is exploratory. Without enough data, everything from `difference` on is None.
    """

    cohorts: tuple[str, str]
    outcome: Outcome
    population: Population
    family: Literal["primary", "sensitivity"]
    exploratory: bool
    planned_in: int | None
    test: Literal["fisher", "welch"]
    participants: tuple[int, int]
    estimates: tuple[float | None, float | None]
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    p_holm: float | None


class Analysis(TypedDict):
    cohorts: list[CohortAnalysis]
    comparisons: list[Comparison]


class Analyses(TypedDict):
    """`without_excluded` is None while nobody is excluded."""

    all: Analysis
    without_excluded: Analysis | None


class Exclusion(TypedDict):
    cohort: str
    reason: str
    participants: int


class Version(TypedDict):
    """Version 1 is the study as it was opened, and has no reason. Each later one is an amendment."""

    version: int
    plan_digest: str
    reason: str | None
    created_at: int


class DeclaredCohort(TypedDict):
    """What the study's file says that a cohort is. The Gate cannot check it."""

    name: str
    product: str | None
    model: str | None
    version: str | None


class About(TypedDict):
    study_id: str
    title: str
    status: Literal["draft", "open", "closed"]
    simulated: bool
    generated_at: int
    task: Literal["records", "items"]
    assignment: Literal["roster", "blocks"]
    analysed_run: Literal["first", "last"]
    time_limit_seconds: int
    versions: list[Version]
    declared_cohorts: list[DeclaredCohort]


class Results(About):
    """`awaiting_assignment` counts the invitations that get their cohort only at enrollment.

    `notes` are sentences that a reader of the tables must see.
    """

    awaiting_assignment: int
    cohorts: list[Funnel]
    exclusions: list[Exclusion]
    analyses: Analyses
    notes: list[str]
