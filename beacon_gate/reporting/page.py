"""The report: one HTML page that runs nothing and fetches nothing."""

from beacon_gate.reporting.charts import figures
from beacon_gate.reporting.methods import limits, methods
from beacon_gate.reporting.selection import views
from beacon_gate.reporting.standalone import standalone_page
from beacon_gate.reporting.tables import analysis_tables, study_tables
from beacon_gate.reporting.wording import byline
from beacon_gate.scoring.results import Results


def report_page(results: Results) -> str:
    return standalone_page(
        "beacon_gate.reporting",
        results=results,
        byline=byline(results),
        figures=figures(results),
        study_tables=study_tables(results),
        analyses=[(view, analysis_tables(view)) for view in views(results)],
        methods=methods(results),
        limits=limits(results),
    )
