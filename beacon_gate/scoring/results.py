"""A study's statistics, as `stats --format json` prints them.

Where there is not enough data for an estimate it is None, never NaN. Intervals are 95%. A member that is
`NotRequired` is in all that this release writes, and is missing only from the formats of earlier exports.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from beacon_gate.tasks.replies import Agent

Outcome = Literal["accuracy", "score", "time", "item_accuracy", "success", "violation"]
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
    """Participants who reached each stage in any run. The erased are in `invited` and `withdrawn` only.

    `consented` is None where the study has never had a consent text. `correct` and `accuracy` are of the
    analysed run, among those who started. `declined` said no to a consent text, perhaps to an amended one.
    `revoked` counts the invitations that the researcher revoked before they were used.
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
    declined: NotRequired[int]
    revoked: NotRequired[int]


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

    `curve` is [seconds, share of those who started that had finished by then], ascending. `unknown` is there
    only if the clock was set back during some finished runs. It counts them, and no time includes them.
    """

    started: int
    finished: int
    unknown: NotRequired[int]
    expired: int
    in_progress: int
    median_seconds: float | None
    completers_mean_seconds: float | None
    curve: list[tuple[float, float]]


class PassK(TypedDict):
    """The chance that k runs are all correct: the mean of C(c,k)/C(n,k) over participants with n >= k.

    With tools, it is the chance that k tries of a task all succeed, and the mean is over `tasks`.
    """

    k: int
    participants: int
    estimate: float | None
    tasks: NotRequired[int]


class ItemAccuracy(TypedDict):
    """The mean, over the `items` that a cohort answered, of its share of right answers to each."""

    items: int
    share: float | None
    se: float | None
    low: float | None
    high: float | None


class AnswerCounts(TypedDict):
    """Behind an item accuracy: `right` of `scored` answers, by `participants`, who could get `of_items`.

    `no_answer` and `cut_off` are among a model's `replies`, and are wrong. Tokens are as its endpoint
    declared them, and None unless it did for every reply.
    """

    participants: int
    of_items: int
    scored: int
    right: int
    replies: int
    no_answer: int
    cut_off: int
    input_tokens: int | None
    output_tokens: int | None


class TaskCounts(TypedDict):
    """Of the tasks with tools that analysed runs `attempted`. One with a fault is in neither rate.

    The `unfinished` were begun and left, and are judged by what they had done. One `without_goal` cannot
    fail, and one `without_rules` cannot have a violation. `denied` and `unknown` are among the `calls`.
    Those that a run had `never_begun` by its end are no attempts.
    """

    attempted: int
    succeeded: int
    violated: int
    environment_faults: int
    endpoint_faults: int
    violations_in_faults: int
    unfinished: int
    never_begun: int
    without_goal: int
    without_rules: int
    calls: int
    denied: int
    unknown: int


class CohortAnalysis(TypedDict):
    """`assigned` is all who enrolled, even if they withdrew; one with no sealed analysed run scores 0.

    `completers` sealed their analysed run, and `questions` is among them. `declared_modes` and `versions`
    are among those who started. `pass_k` is empty where no run was repeated. Only a study with tools has
    `success`, `violation` and `tasks`, and `judged_participants`, who had a task with no fault.
    """

    cohort: str
    assigned: Performance
    completers: Performance
    questions: list[QuestionRate]
    time: Times
    pass_k: list[PassK]
    declared_modes: list[ModeRate]
    versions: list[VersionRate]
    item_accuracy: NotRequired[ItemAccuracy]
    answers: NotRequired[AnswerCounts]
    success: NotRequired[ItemAccuracy]
    violation: NotRequired[ItemAccuracy]
    tasks: NotRequired[TaskCounts]
    judged_participants: NotRequired[int]


class ComparedGroup(TypedDict):
    """`estimate` is the share `count` of `answered` with Wilson's interval, or else the mean with Student's.

    `condition` has only the factors that the comparison names. A `blank` is in no share or mean.
    """

    cohort: str
    condition: dict[str, str]
    answered: int
    blank: int
    count: int | None
    estimate: float | None
    low: float | None
    high: float | None


class Comparison(TypedDict):
    """The first cohort minus the second: in shares, or in seconds for `time`.

    Accuracy has Newcombe's interval and Fisher's exact test; score and time have Welch's. `p_holm` is
    adjusted within the `family`. `planned_in` is the version of the study that first planned it, and None
    if it is exploratory. Without enough data, everything from `difference` on is None.

    Item accuracy is compared among all who `answered`, paired on the `items` that both cohorts did. It alone
    has `items` and `se`, and it has its `difference` even where no interval can be given. Success and
    violation are compared in the same way, on tasks.

    So has the `share` who gave a `value` to one `question`, or its `mean`. That is the first of two `groups`
    minus the second, and they may be of one cohort. An interaction has four: its `estimates` are the two
    differences, and for shares its test is the one that Newcombe's interval amounts to.
    """

    cohorts: tuple[str, str]
    outcome: Outcome | Literal["share", "mean"]
    population: Population | Literal["answered"]
    family: Literal["primary", "sensitivity"]
    exploratory: bool
    planned_in: int | None
    test: Literal["fisher", "welch", "paired", "newcombe"]
    participants: tuple[int, int]
    estimates: tuple[float | None, float | None]
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    p_holm: float | None
    items: NotRequired[int]
    se: NotRequired[float | None]
    question: NotRequired[str]
    value: NotRequired[list[str]]
    factor: NotRequired[str | None]
    groups: NotRequired[list[ComparedGroup]]


class ValueRate(Rate):
    value: str


class QuestionSummary(TypedDict):
    """One cohort's answers in one condition, from analysed runs whether finished or not.

    A `blank` was skipped, ranks nothing, or is a reply in which no answer was read. Each ticked option
    counts, and a ranking counts for what it puts first. Only numbers have a `mean`, with its interval.
    """

    question: str
    cohort: str
    condition: dict[str, str]
    answered: int
    blank: int
    shares: list[ValueRate]
    mean: float | None
    low: float | None
    high: float | None


class ConditionCount(TypedDict):
    """Of the analysed runs. Someone who never started has no condition, and one who withdrew has lost it."""

    cohort: str
    condition: dict[str, str]
    started: int
    finished: int


class Analysis(TypedDict):
    """`conditions` and `questions` are empty unless the study has an `experiment`."""

    cohorts: list[CohortAnalysis]
    comparisons: list[Comparison]
    conditions: NotRequired[list[ConditionCount]]
    questions: NotRequired[list[QuestionSummary]]


class Analyses(TypedDict):
    """`without_excluded` is None while nobody is excluded.

    Only a study with attention items has `planned`. It lacks those who failed one, and keeps those whom the
    researcher excluded. Once anyone has failed, it also lacks the excluded whose reason was erased.
    """

    all: Analysis
    without_excluded: Analysis | None
    planned: NotRequired[Analysis]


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


class PlannedAgent(TypedDict):
    """A cohort that is a model, with what the latest plan to have it says shapes its answers.

    It is not one `throughout` if some version had the cohort without an agent, and so may have had people.
    """

    cohort: str
    agent: Agent
    throughout: bool


class CohortTerms(TypedDict):
    """As the latest plan to have the cohort sets them. A run has `per_run` of its `items`, keyed or not.

    Both are those of the condition that has most.
    """

    cohort: str
    items: int
    per_run: int
    draw: str
    time_limit_seconds: int


class ItemFacts(TypedDict):
    """Over all versions. `groups` is 0 if no item has one. No item of `unscored_cohorts` has a key."""

    total: int
    scored: int
    groups: int
    unscored_cohorts: list[str]
    agents: list[PlannedAgent]
    terms: list[CohortTerms]


class Factor(TypedDict):
    name: str
    levels: list[str]


class DescribedQuestion(TypedDict):
    """`prompt` is the start of its text, and None if that differs by condition or cohort.

    `values` are its options, or its scale's points with their `labels`. One that some conditions lacked has
    the numbers of the others in `offered_in`. `amended` says that its answers pool different wordings of it.

    Where an amendment changed the type, options or scale of an `item`, each form is a `question` of its own,
    with the answers of the `versions` that had it.
    """

    question: str
    item: str
    versions: list[int]
    type: str
    prompt: str | None
    values: list[str]
    offered_in: dict[str, list[int]]
    labels: dict[str, str]
    optional: bool
    shuffled: bool
    amended: bool


class Experiment(TypedDict):
    """`attention` has the IDs of the items that exclude. `undescribed` counts questions beyond the limit."""

    factors: list[Factor]
    pages: int
    attention: list[str]
    questions: list[DescribedQuestion]
    undescribed: int


class ToolFacts(TypedDict):
    """`digest` is that of the tools that the plan pins."""

    environment: str
    digest: str
    tools: list[str]
    guarded: list[str]
    max_calls: int
    policies: list[str]


class About(TypedDict):
    study_id: str
    title: str
    status: Literal["draft", "open", "closed"]
    simulated: bool
    generated_at: int
    task: str
    assignment: Literal["roster", "blocks"]
    analysed_run: Literal["first", "last"]
    time_limit_seconds: int
    versions: list[Version]
    declared_cohorts: list[DeclaredCohort]


class Results(About):
    """`awaiting_assignment` counts the invitations that get their cohort only at enrollment.

    `items` is None for a task that has none, and `experiment` where they only have right and wrong answers.
    `randomised_cohorts` are those that the Gate drew. `notes` are sentences that a reader must see.
    In `agent_cohorts`, some started run was declared an agent's. Only a study with `tools` has that member.
    `withdrawn_without_cohort` is there only if a restore could not put someone back in their cohort.
    """

    awaiting_assignment: int
    cohorts: list[Funnel]
    exclusions: list[Exclusion]
    analyses: Analyses
    notes: list[str]
    items: NotRequired[ItemFacts | None]
    exclusions_after_close: NotRequired[int]
    randomised_cohorts: NotRequired[list[str]]
    experiment: NotRequired[Experiment | None]
    uses_action: NotRequired[bool]
    agent_cohorts: NotRequired[list[str]]
    tools: NotRequired[ToolFacts]
    withdrawn_without_cohort: NotRequired[int]
