"""The HTML report."""

import jinja2

from onnx_conformance.reports.results import Run, is_divergence
from onnx_conformance.reports.text import describe_result


def render_page(run: Run) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    divergences = [(r, describe_result(r)) for r in run["results"] if is_divergence(r)]
    return environment.get_template("index.html").render(run=run, divergences=divergences)
