"""The report: one HTML page that runs nothing and fetches nothing."""

from base64 import b64encode
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined

from beacon_gate.reporting.charts import figures
from beacon_gate.reporting.methods import limits, methods
from beacon_gate.reporting.selection import views
from beacon_gate.reporting.tables import analysis_tables, study_tables
from beacon_gate.reporting.wording import byline, plain
from beacon_gate.scoring.results import Results


def report_page(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("beacon_gate.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plain"] = plain
    style = environment.get_template("report.css").render()
    return environment.get_template("report.html").render(
        results=results,
        byline=byline(results),
        style=style,
        style_digest=b64encode(sha256(style.encode()).digest()).decode(),
        figures=figures(results),
        study_tables=study_tables(results),
        analyses=[(view, analysis_tables(view)) for view in views(results)],
        methods=methods(results),
        limits=limits(results),
    )
