"""report.html: one page with no script, which needs no other file. It is drawn without matplotlib, to start quickly."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hdem_cli.report.page import colours, graph, trace

MOST_ROWS = 2000  # of any table; the CSV files hold the rest


def render(**content: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        count="{:,}".format, pu="{:.3f}".format, brief=_brief, chance=_chance, bus=_bus, duration=_duration
    )
    environment.globals.update(colours=colours, graph_size=graph, plot=trace, most_rows=MOST_ROWS)
    return environment.get_template("report.html").render(content)


def _brief(value: float) -> str:
    """Two significant digits, with no exponent for ordinary sizes."""
    return "\u2013" if value != value else f"{float(f'{value:.2g}'):g}" if value >= 10 or not value else f"{value:#.2g}"


def _bus(name: str) -> str:
    return f"Bus {name}" if name.isdecimal() else name


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _chance(probability: float) -> str:
    return ">99%" if probability > 0.995 else "<1%" if probability < 0.005 else f"{probability:.0%}"
