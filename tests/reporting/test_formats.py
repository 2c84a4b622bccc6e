import csv
import io
import json
import math
import re
import unicodedata
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from beacon_gate.reporting.formats import as_text, render
from beacon_gate.reporting.tables import accuracy_table, all_tables, funnel_table
from beacon_gate.reporting.wording import percent, plain
from tests.reporting import studies
from tests.reporting.studies import HOSTILE, STUDIES
from tests.support.synthetic import cohort_of, results_of

FOR_READERS = ("table", "markdown", "latex")


def rows_of(results, title):
    return next(table.rows for table in all_tables(results) if table.title.startswith(title))


def unrounded(numbers):
    return pytest.approx([math.nan if each is None else each for each in numbers], rel=1e-12, nan_ok=True)


def frame_of(results):
    return pd.read_csv(io.StringIO(render(results, "csv")))


@pytest.mark.parametrize("study", STUDIES)
def test_no_format_leaks_a_missing_value_or_a_control_character(study):
    for name in (*FOR_READERS, "csv"):
        text = render(study(), name)
        assert not re.search(r"\b(nan|NaN|None|inf)\b", text)
        assert {each for each in set(text) if unicodedata.category(each) in ("Cc", "Cf")} == {"\n"}


@pytest.mark.parametrize("study", STUDIES)
def test_text_fits_a_terminal(study):
    assert max(map(cell_len, render(study(), "table").splitlines())) <= 120


def test_json_is_the_results():
    assert json.loads(render(studies.eventful(), "json")) == json.loads(json.dumps(studies.eventful()))


@pytest.mark.parametrize("name", FOR_READERS)
def test_a_reader_first_sees_the_title_status_version_and_notes(name):
    results = studies.eventful()
    heading = render(results, name).partition("Funnel")[0]
    for part in ("A pilot study", "Study pilot, open, version 2", *results["notes"]):
        assert part in heading


@pytest.mark.parametrize("name", FOR_READERS)
def test_every_row_is_in_every_format(name):
    def words(text):
        return " ".join(re.findall(r"[\w.]+", text.replace(r"\textless", "")))

    text = words(render(studies.eventful(), name))
    for table in all_tables(studies.eventful()):
        assert all(words(" ".join(row)) in text for row in table.rows)


def test_the_funnel_and_accuracy_can_be_printed_alone():
    results = results_of([*cohort_of("a", 8, 1), *cohort_of("a", 2, 1, dropout=1)])
    lines = [line.split() for line in as_text([funnel_table(results), accuracy_table(results)]).splitlines()]
    assert ["a", "10", "10", "10", "10", "8", "8", "2", "0"] in lines
    assert ["a", "all", "assigned", "8/10", "80.0%", "(49.0%", "to", "94.3%)", "80.0%"] in lines
    assert ["a", "completers", "8/8", "100.0%", "(67.6%", "to", "100.0%)", "100.0%"] in lines


def test_a_comparison_shows_its_difference_and_when_it_was_planned():
    accuracy, _, time, untested = rows_of(studies.eventful(), "Primary comparisons, with ")
    assert accuracy[2:] == ("planned", "32 vs 35", "+32.3 pp (+11.0 to +50.6)", "0.005", "0.015")
    assert time[2:5] == ("planned in v2", "30 vs 23", "-11.6 s (-24.3 to +1.1)")
    assert untested[4:] == ("not enough data", "", "")
    assert {row[2] for row in rows_of(studies.ordinary(), "Primary")} == {"exploratory"}


def test_each_missing_estimate_gives_its_own_reason():
    assert {row[3] for row in accuracy_table(studies.tiny()).rows} == {"not enough data"}
    assert rows_of(studies.eventful(), "Time")[2][5] == "not reached"
    assert rows_of(studies.randomised(), "Primary")[1][4] == "no variation to test"
    assert "Consented" not in funnel_table(studies.randomised()).columns


def test_rounding_never_makes_all_or_none():
    assert [percent(share) for share in (0, 0.0001, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


@pytest.mark.parametrize(
    "title", ["Exclusions", "Versions", "Declared systems", "by version", "Repeated", "without excluded"]
)
def test_a_table_appears_only_with_something_to_say(title):
    assert any(title in table.title for table in all_tables(studies.eventful()))
    assert not any(title in table.title for table in all_tables(studies.ordinary()))


def test_very_many_questions_are_capped_for_readers_and_whole_in_csv():
    results = studies.many_questions()
    assert [row[0] for row in rows_of(results, "Accuracy by question")] == [f"q{n}" for n in range(1, 51)]
    assert "50 most answered of 5,000" in render(results, "markdown")
    assert frame_of(results).question.nunique() == 5000


def test_csv_has_the_unrounded_numbers_of_both_analyses():
    results, frame = studies.eventful(), frame_of(studies.eventful())
    assert frame.simulated.dtype == bool
    assert frame.simulated.all()
    for name, analysis in results["analyses"].items():
        rows = frame[frame.analysis == name]
        overall = rows.query("section == 'overall' and measure == 'accuracy' and population == 'assigned'")
        assert overall[["count", "n", "value", "low", "high"]].to_numpy().tolist() == [
            unrounded(cohort["assigned"]["accuracy"].values()) for cohort in analysis["cohorts"]
        ]
        compared = rows.query("section == 'comparison'")[["value", "low", "high", "p", "p_holm"]]
        assert compared.to_numpy().tolist() == [
            unrounded(each[key] for key in ("difference", "low", "high", "p", "p_holm"))
            for each in analysis["comparisons"]
        ]


def test_csv_text_is_never_a_formula():
    cells = {cell for row in csv.reader(io.StringIO(render(studies.hostile(), "csv"))) for cell in row}
    assert {cell for cell in cells if "<b>" in cell} == {f"'{plain(HOSTILE)}"}


def test_markdown_text_is_never_markup():
    html = MarkdownIt().enable(["table", "strikethrough"]).render(render(studies.hostile(), "markdown"))
    assert not re.search(r"<(b|em|a|code)\b", html)
    assert f"<h1>{plain(HOSTILE)}</h1>" in unescape(html)
    assert f">{plain(HOSTILE)}</td>" in unescape(html)


def test_latex_text_is_never_a_command():
    body = render(studies.hostile(), "latex")
    escaped = r"{[}l{]}(u)\textasciigrave{}c\textasciigrave{}\&amp;\textbackslash{}input\{f\}\$\%\#\_"
    assert body.count(escaped) == body.count("input") > 10
    for columns, rows in re.findall(r"\\toprule\n(.*?)\n\\midrule\n(.*?)\n\\bottomrule", body, re.DOTALL):
        assert {row.count(" & ") for row in rows.splitlines()} == {columns.count(" & ")}


def test_each_latex_float_fits_a_page_and_says_if_it_is_simulated():
    floats = render({**studies.crowded(), "simulated": True}, "latex").split(r"\begin{table}")[1:]
    assert all(r"\caption{SIMULATED." in each and each.count(r"\\") < 40 for each in floats)
