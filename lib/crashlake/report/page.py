"""Sections into one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from datetime import datetime
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crashlake.lake.words import day, whole
from crashlake.report.drawing import styled, to_svg
from crashlake.report.parts import Chart, Section


def render(title: str, sections: Iterable[Section], written_at: datetime, *, is_simulated: bool) -> str:
    """The page. Each section is drawn as it arrives, while later ones may still be on their way."""
    loader = PackageLoader("crashlake.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    chart_numbers = count(1)

    def svg(chart: Chart) -> Markup:
        with styled():
            return Markup(to_svg(chart.draw(), f"chart-{next(chart_numbers)}"))

    templates.filters |= {"svg": svg, "whole": whole, "day": day}
    templates.tests["chart"] = lambda exhibit: isinstance(exhibit, Chart)
    templates.globals["is_simulated"] = is_simulated
    body = templates.get_template("section.html")
    drawn = [
        (section, Markup(body.render(section=section, number=number)))
        for number, section in enumerate(sections, 1)
    ]
    style, script = (loader.get_source(templates, name)[0] for name in ("report.css", "report.js"))
    return templates.get_template("report.html").render(
        title=title,
        written_at=written_at,
        drawn=drawn,
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
