import re
from xml.etree import ElementTree

import pytest

from beacon_gate.reporting.charts import figures
from beacon_gate.reporting.charts.canvas import wrap
from beacon_gate.scoring.analysis import Intake
from tests.reporting import studies
from tests.support.synthetic import cohort_of, results_of

STAGES = {"Invited", "Assigned", "Started", "Completed", "Not excluded"}


def drawn(results, name, tag="text"):
    return ElementTree.fromstring(figures(results)[f"{name}.svg"]).findall(f"{{*}}{tag}")


def texts(results, name):
    return [element.text for element in drawn(results, name)]


def flow_counts(results):
    """Each label with the number on its right."""
    rows = {}
    for element in drawn(results, "flow"):
        if element.get("text-anchor") == "start":
            rows.setdefault(element.get("y"), []).append(element)
        elif element.get("text-anchor") == "end":
            yield rows[element.get("y")].pop().text, int(element.text)


@pytest.mark.parametrize("study", studies.STUDIES)
def test_each_figure_is_a_described_svg_of_shapes_and_text(study):
    for svg in figures(study()).values():
        tags = [element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()]
        assert tags[:3] == ["svg", "title", "desc"]
        assert set(tags[3:]) <= {"rect", "text", "polyline", "circle", "path"}
        assert not re.search(r"\b(nan|None|inf)\b", svg)
        assert ("SIMULATED DATA" in svg) == study()["simulated"]


def test_exclusions_give_each_chart_a_second_figure():
    usual = {"flow.svg", "forest.svg", "questions.svg", "time.svg"}
    assert set(figures(studies.ordinary())) == usual
    assert set(figures(studies.eventful())) - usual == {
        f"{name}-without-excluded.svg" for name in ("forest", "questions", "time")
    }


@pytest.mark.parametrize(
    "study", [studies.eventful, studies.tiny, studies.crowded, studies.framing, studies.screened]
)
def test_the_flow_adds_up(study):
    (_, total), *counts = (each for each in flow_counts(study()) if each[0] != "Declined consent")
    assert total == sum(count for label, count in counts if label == "Invited")
    remaining = None
    for label, count in counts:
        assert count >= 0
        assert label not in STAGES - {"Invited"} or count == remaining
        remaining = count if label in STAGES else remaining - count


def test_a_randomised_study_has_cohorts_only_from_enrollment():
    assert list(flow_counts(studies.randomised()))[:6] == [
        ("Invited, in all", 17),
        ("Invitation unused or revoked", 7),
        ("Enrolled and randomised", 10),
        ("Assigned", 6),
        ("Withdrew or erased", 1),
        ("Did not start", 0),
    ]


def test_someone_whose_cohort_was_lost_is_withdrawn_and_not_an_unused_invitation():
    assert list(flow_counts({**studies.randomised(), "withdrawn_without_cohort": 2}))[:4] == [
        ("Invited, in all", 19),
        ("Invitation unused or revoked", 7),
        ("Withdrew, cohort unknown", 2),
        ("Enrolled and randomised", 10),
    ]


def test_a_revoked_invitation_is_not_someone_who_did_not_enroll():
    counts = dict(flow_counts(results_of(cohort_of("a", 3, 1), cohorts={"a": Intake(10, revoked=2)})))
    assert (counts["Did not enroll"], counts["Invitation revoked"], counts["Assigned"]) == (5, 2, 3)


def test_the_flow_has_each_cohorts_count_of_those_who_declined():
    assert [count for label, count in flow_counts(studies.framing()) if "Declined" in label] == [4, 0]


def test_a_scales_axis_has_its_own_points():
    ticks = [text for text in texts(studies.framing(), "answers-2") if text.isdigit()]
    assert ticks == list("1234567")


def test_a_difference_is_drawn_at_its_place_on_the_axis():
    results = studies.eventful()
    ticks = {element.text: float(element.get("x")) for element in reversed(drawn(results, "forest"))}
    place = (float(drawn(results, "forest", "circle")[0].get("cx")) - ticks["0"]) / (ticks["20"] - ticks["0"])
    assert place / 5 == pytest.approx(results["analyses"]["all"]["comparisons"][0]["difference"], abs=0.001)


def test_only_exploratory_differences_are_hollow():
    assert {dot.get("fill") for dot in drawn(studies.ordinary(), "forest", "circle")} == {"white"}
    assert "white" not in {dot.get("fill") for dot in drawn(studies.eventful(), "forest", "circle")}


def test_without_comparisons_the_forest_plot_shows_accuracy():
    assert {"All correct by cohort", "arm-24"} <= set(texts(studies.crowded(), "forest"))


def test_a_curve_ends_at_the_share_that_finished():
    results = results_of([*cohort_of("a", 3, 1), *cohort_of("a", 1, 1, dropout=1)])
    lines = [line.get("points").split() for line in drawn(results, "time", "polyline")]
    three_quarters, curve = lines[3], max(lines, key=len)
    assert curve[-1] == three_quarters[-1]


def test_a_chart_says_what_it_leaves_out():
    labels = texts(studies.many_questions(), "questions")
    assert [label for label in labels if re.fullmatch(r"q\d+", label)] == [f"q{n}" for n in range(1, 21)]
    assert "20 most answered of 5,000" in " ".join(labels)
    many = results_of([each for at in range(31) for each in cohort_of(f"c{at}", 3, 1)])
    assert all("first 30 of 31 cohorts" in svg for svg in figures(many).values())


def test_a_shortened_name_keeps_both_ends():
    (line,) = wrap(f"first{'-long' * 10}-last", 150, 12, most=1)
    assert re.fullmatch("first.*….*last", line)
