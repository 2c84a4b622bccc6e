"""What was done and what it cannot show, in sentences that each apply to these results."""

from collections.abc import Iterator

from beacon_gate.reporting.wording import counted
from beacon_gate.scoring.results import Comparison, Results
from beacon_gate.scoring.tally import FEWEST_PARTICIPANTS

_ASSIGNMENT = {
    "roster": "The researcher's roster put each participant in a cohort.",
    "blocks": "The Gate assigned each participant to a cohort at enrollment, in randomised blocks.",
}
_TESTS = {
    "accuracy": "Differences in accuracy have Newcombe's hybrid score interval and Fisher's exact test.",
    "score": "Differences in mean score have Welch's interval and test.",
    "time": "Differences in completers' mean time have Welch's interval and test.",
}


def methods(results: Results) -> str:
    comparisons = results["analyses"]["all"]["comparisons"]
    return " ".join([*_design(results), *_inference(comparisons), *_changes(results)])


def limits(results: Results) -> str:
    sentences = {
        "These data are simulated: they show that the study runs, and nothing about people or agents.": (
            results["simulated"]
        ),
        "A cohort of agents is repeated samples of one system, so its intervals describe that system's "
        "run-to-run variation on these items, and not agents in general.": True,
        "Mode, product and model are declarations: the Gate knows which key acted, "
        "and not who or what held it.": True,
        "The Gate did not randomise the cohorts, so a difference between them may come from "
        "who was put in each.": results["assignment"] == "roster",
        "Results among completers, including mean times and accuracy by question, are conditional on "
        "finishing: a cohort can look better because its slower or weaker members dropped out.": True,
        "Exploratory comparisons suggest hypotheses and do not confirm them.": any(
            each["exploratory"] for each in results["analyses"]["all"]["comparisons"]
        ),
        "The study is open, and the p-values do not allow for repeated looks.": results["status"] == "open",
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _design(results: Results) -> Iterator[str]:
    cohorts = results["analyses"]["all"]["cohorts"]
    assigned = sum(cohort["assigned"]["accuracy"]["of"] for cohort in cohorts)
    completers = sum(cohort["completers"]["accuracy"]["of"] for cohort in cohorts)
    yield f"The study has {counted(assigned, 'participant')} in {counted(len(cohorts), 'cohort')}."
    yield _ASSIGNMENT[results["assignment"]]
    yield (
        f"The {results['analysed_run']} run that a participant started stands for them, whatever its "
        f"outcome. The time limit is {counted(results['time_limit_seconds'], 'second')}."
    )
    yield "A run is correct if every answer is right, and its score is the share of right answers."
    yield (
        f"Results are given for all who were assigned (n = {assigned:,}), where one who withdrew, never "
        f"started or did not finish scores 0, and for completers (n = {completers:,}), who sealed that run."
    )
    yield "Median times are over all who started, an unfinished run counting as never finishing."
    if any(cohort["pass_k"] for cohort in cohorts):
        yield (
            "pass^k is the mean of C(c,k)/C(n,k) over participants with at least k ended runs, "
            "where c of their n were correct."
        )
    yield (
        "Accuracy has Wilson's 95% interval. "
        f"Nothing is estimated from fewer than {FEWEST_PARTICIPANTS} participants."
    )


def _inference(comparisons: list[Comparison]) -> Iterator[str]:
    if not comparisons:
        yield "No cohorts are compared."
        return
    primary = [each for each in comparisons if each["family"] == "primary"]
    if all(each["exploratory"] for each in primary):
        yield "No comparison was planned, so every pair of cohorts is compared, and marked exploratory."
    else:
        yield f"The plan names {counted(sum(not each['exploratory'] for each in primary), 'comparison')}."
    if late := sum((each["planned_in"] or 1) > 1 for each in primary):
        yield f"Of these, {late:,} came with an amendment, when data may already have been seen."
    outcomes = {each["outcome"] for each in comparisons}
    yield from (sentence for outcome, sentence in _TESTS.items() if outcome in outcomes)
    family = f"the primary family ({counted(_family_size(primary), 'test')})"
    if repeated := [each for each in comparisons if each["family"] == "sensitivity"]:
        size = counted(_family_size(repeated), "test")
        family += f" and, apart, the sensitivity family ({size}), which looks again among completers only"
    yield f"Tests are two-sided. Holm's correction adjusts p-values, but not intervals, within {family}."
    if any(each["p"] is None and not each["exploratory"] for each in comparisons):
        yield "A planned test that could not be made still counts in its family."


def _family_size(family: list[Comparison]) -> int:
    return sum(each["p"] is not None or not each["exploratory"] for each in family)


def _changes(results: Results) -> Iterator[str]:
    if excluded := sum(each["participants"] for each in results["exclusions"]):
        yield (
            f"The researcher excluded {counted(excluded, 'participant')}. The numbers in this paragraph "
            "include them, and every analysis is given both with and without them."
        )
    else:
        yield "Nobody was excluded."
    if (amendments := len(results["versions"]) - 1) > 0:
        yield (
            f"The study had {counted(amendments, 'amendment')} after it opened. Results pool its versions, "
            "and accuracy is also given for each."
        )
