"""Renders the HTML templates. Everything that is put into them is escaped."""

import html
import re
from functools import cache
from typing import Any

import jinja2


def figure(value: Any) -> str:
    """Three digits, or all those before the point."""
    if value is None:
        return "–"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:.3g}"
    return str(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ostrich.results"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["figure"] = figure
    return environment


def with_warning(page: str, words: str) -> str:
    """A rendered page, with these words at its top."""
    return page.replace("<body>", f'<body>\n<p class="flag"><b>{html.escape(words)}</b></p>', 1)


def with_cohort_flag(page: str, words: str) -> str:
    """A report, or its beginning, with these words in place of the cohort's earlier ones."""
    flag = html.escape(f"⚑ {words}" if words else "")
    return re.sub('(?<=id="in-cohort">)[^<]*', lambda _: flag, page, count=1)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
