"""A picture of relations' frequencies: a row for each relation, and a dot for each group."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from rstray.core.errors import UsageError
from rstray.core.inventory import RATE_EDUS
from rstray.viewer.drawing import printable

_MOST_GROUPS, _GROUPS_A_PANEL = 24, 4
_COLOURS, _SHAPES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7"), "osD^"


def plot(report: dict[str, Any], format: str) -> bytes:
    """More groups than colours can tell apart go into panels, side by side."""
    if len(groups := list(report["groups"].items())) > _MOST_GROUPS:
        raise UsageError(f"a plot holds {_MOST_GROUPS} groups at most, and there are {len(groups)}")
    names = list(groups[0][1]["relations"])
    marked = {(each["group"], each["relation"]) for each in report["differences"]}
    panels = [groups[at : at + _GROUPS_A_PANEL] for at in range(0, len(groups), _GROUPS_A_PANEL)]
    size = 2.5 + 4.5 * len(panels), 2 + len(names) * (0.14 + 0.07 * len(panels[0]))
    # A dollar sign in a user's label is no formula, and a script that the font lacks is no error.
    with (
        matplotlib.rc_context({"text.parse_math": False}),
        warnings.catch_warnings(action="ignore"),
    ):
        figure = Figure(size, layout="constrained")
        grid = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
        for axes, panel in zip(grid[0], panels, strict=True):
            _panel(axes, panel, names, marked)
        note = "; filled dots differ from the other groups" if marked else ""
        figure.supxlabel(f"for every {RATE_EDUS:,} EDUs, with 95% intervals{note}", size="medium")
        figure.savefig(picture := io.BytesIO(), format=format, dpi=110)
    return picture.getvalue()


def _panel(axes: Any, groups: list[Any], names: list[str], marked: set[tuple[str, str]]) -> None:
    handles = []
    for index, (label, group) in enumerate(groups):
        style = {"color": _COLOURS[index], "marker": _SHAPES[index], "markersize": 5}
        for row, name in enumerate(names):
            found, height = (
                group["relations"][name],
                row + 0.8 * ((index + 0.5) / len(groups) - 0.5),
            )
            if found["low"] is not None:
                axes.hlines(height, found["low"], found["high"], _COLOURS[index], linewidth=1)
            filled = (label, name) in marked or not marked
            axes.plot(found["rate"], height, **style, mfc=_COLOURS[index] if filled else "white")
        handles += axes.plot([], [], **style, linewidth=1)
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0, linewidth=0)
    axes.set_yticks(range(len(names)), list(map(printable, names)))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", linewidth=0.4)
    labels = [f"{printable(label)[:30]} (n = {group['documents']:,})" for label, group in groups]
    axes.legend(
        handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False
    )
