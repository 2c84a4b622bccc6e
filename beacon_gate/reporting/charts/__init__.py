"""The report's figures, each a standalone SVG."""

from beacon_gate.reporting.charts.completion import completion_chart
from beacon_gate.reporting.charts.flow import flow_diagram
from beacon_gate.reporting.charts.forest import forest_plot
from beacon_gate.reporting.charts.questions import question_chart
from beacon_gate.reporting.selection import views
from beacon_gate.scoring.results import Results

_CHARTS = {"forest": forest_plot, "questions": question_chart, "time": completion_chart}


def figures(results: Results) -> dict[str, str]:
    """By file name. The flow diagram shows exclusions itself, so there is only one."""
    charts = {
        f"{name}{view.file_suffix}.svg": draw(view)
        for view in views(results)
        for name, draw in _CHARTS.items()
    }
    return {"flow.svg": flow_diagram(results), **charts}
