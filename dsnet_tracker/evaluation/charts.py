"""The report's charts, drawn by matplotlib as SVG. Legends are HTML, so no user text is drawn."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from dsnet_tracker.core.results import State
from dsnet_tracker.evaluation.metrics import BoolArray, FloatArray, find_intervals

STATE_COLORS = {State.TRACKING: "#009e73", State.UNCERTAIN: "#e69f00", State.LOST: "#6b6b6b"}
MAX_POINT_COUNT = 1000
"""A longer series is reduced to the minimum and maximum of each of this many intervals."""


class Series(NamedTuple):
    color: str
    x: FloatArray
    y: FloatArray
    """NaN leaves a gap."""


class Panel(NamedTuple):
    """One plot of a time chart."""

    y_label: str
    series: list[Series]
    y_max: float | None = 1.0
    """None: from the data."""
    relative_height: float = 1.0


def draw_curve_chart(
    series: Sequence[Series], x_label: str, y_label: str, x_max: float, has_diagonal: bool
) -> bytes:
    """Curves of fractions over [0, `x_max`], such as a success plot."""
    figure = Figure((3.9, 2.9))
    axes = figure.add_axes((0.14, 0.16, 0.82, 0.81), xlim=(0, x_max), xlabel=x_label)
    if has_diagonal:
        axes.plot((0, x_max), (0, 1), "--", color="#999999", linewidth=1)
    _plot_panel(axes, Panel(y_label, list(series)), marker="o" if has_diagonal else "")
    return _encode_svg(figure)


def draw_time_chart(
    panels: Sequence[Panel],
    x_values: FloatArray,
    x_label: str,
    is_absent: BoolArray,
    states: NDArray[np.str_] | None = None,
    width: float = 7.0,
) -> bytes:
    """Stacked panels over one time axis.

    Args:
        panels: From top to bottom.
        x_values: (frames,), ascending.
        x_label: The label of the time axis.
        is_absent: (frames,), the frames to shade.
        states: (frames,) state names, drawn as a band above the panels; None for no band.
        width: Inches.
    """
    ratios = [0.25] * (states is not None) + [panel.relative_height for panel in panels]
    height = 1.15 * sum(ratios) + 0.8
    figure = Figure((width, height))
    top_margin = 0.1 if states is None else 0.32
    figure.subplots_adjust(0.65 / width, 0.48 / height, 1 - 0.15 / width, 1 - top_margin / height)
    all_axes = figure.subplots(len(ratios), sharex=True, height_ratios=ratios, squeeze=False)[:, 0]
    frame_period = np.ptp(x_values) / max(len(x_values) - 1, 1) or 1.0
    edges = np.append(x_values, x_values[-1] + frame_period)

    def shade_frames(axes: Axes, mask: BoolArray, color: str) -> None:
        spans = [(start, stop - start) for start, stop in edges[find_intervals(mask)]]
        axes.broken_barh(spans, (0, 1), facecolor=color, transform=axes.get_xaxis_transform())

    if states is not None:
        for state, color in STATE_COLORS.items():
            shade_frames(all_axes[0], states == state.value, color)
        all_axes[0].set(yticks=[], ylabel="State")
        handles = [Patch(color=color, label=state.value) for state, color in STATE_COLORS.items()]
        figure.legend(handles=handles, loc="upper right", ncols=3, frameon=False, borderaxespad=0)
    for axes, panel in zip(all_axes[len(ratios) - len(panels) :], panels, strict=True):
        shade_frames(axes, is_absent, "#00000020")
        _plot_panel(axes, panel)
    all_axes[-1].set(xlim=(edges[0], edges[-1]), xlabel=x_label)
    return _encode_svg(figure)


def _plot_panel(axes: Axes, panel: Panel, marker: str = "") -> None:
    for series in reversed(panel.series):  # The best tracker is drawn last, on top.
        x, y = _decimate_series(series)
        axes.plot(x, y, color=series.color, linewidth=1.4, marker=marker, markersize=3)
        # A value between two gaps has no line segment, as with labels on only some frames.
        is_gap = np.pad(np.isnan(y), 1, constant_values=True)
        if (is_isolated := is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]).any():
            axes.plot(x[is_isolated], y[is_isolated], "o", color=series.color, markersize=2.5)
    y_max = panel.y_max or 1.1 * max(float(np.nanmax(each.y)) for each in panel.series)
    axes.set(ylim=(-0.02 * y_max, 1.02 * y_max), ylabel=panel.y_label)
    axes.grid(color="#e4e4e4")


def _decimate_series(series: Series) -> tuple[FloatArray, FloatArray]:
    """Keep each interval's extremes: a mean would hide one wrong range or one lost frame."""
    if len(series.y) <= 2 * MAX_POINT_COUNT:
        return series.x, series.y
    starts = np.linspace(0, len(series.y), MAX_POINT_COUNT, endpoint=False).astype(int)
    extremes = np.fmin.reduceat(series.y, starts), np.fmax.reduceat(series.y, starts)
    return series.x[starts].repeat(2), np.column_stack(extremes).ravel()


def _encode_svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dsnet_tracker"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
