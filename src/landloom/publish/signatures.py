"""Plot each class's spectral signature beside the separability of every pair."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from landloom.io.output import atomic
from landloom.publish.sheet.canvas import default_style
from landloom.sources.image.signatures import Signatures

_MARKERS = "osD^vP*X"
# With more classes than this, the numbers and the key no longer fit.
_MOST_LABELLED = 20


def draw_signatures(signatures: Signatures, colours: Mapping[str, str], path: Path) -> None:
    """Write the plot, in the format that the name ends in."""
    with default_style(), rc_context({"text.parse_math": False, "font.size": 9}), atomic(path) as draft:
        figure = Figure(figsize=(13, 5.5), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw_curves(left, signatures, colours)
        _draw_distances(right, signatures)
        figure.savefig(draft, dpi=120)


def _draw_curves(axes: Axes, signatures: Signatures, colours: Mapping[str, str]) -> None:
    groups = signatures.table.groupby("class", sort=False)
    edge = [withStroke(linewidth=3, foreground="#444444")]  # pale colours would vanish on white
    curves, labels = [], []
    for place, (name, rows) in enumerate(groups):
        x = np.arange(len(rows)) + 0.3 * ((place + 0.5) / len(groups) - 0.5)
        colour, marker = colours.get(name, "#999999"), _MARKERS[place % len(_MARKERS)]
        axes.vlines(x, rows["mean"] - rows["std"], rows["mean"] + rows["std"], colour, linewidth=1.5)
        curves += axes.plot(x, rows["mean"], color=colour, marker=marker, linewidth=2, path_effects=edge)
        labels.append(f"{name} ({rows['pixels'].iloc[0]:,})")
    axes.set_xticks(range(len(rows)), rows["band"], rotation=0 if len(rows) < 9 else 45)
    axes.set_ylabel("Reflectance" if signatures.reflectance else "Stored value")
    axes.set_title("Spectral signatures: mean and one standard deviation", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    if len(groups) <= _MOST_LABELLED:
        axes.legend(
            curves, labels, title="Class (pixels)", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
        )


def _draw_distances(axes: Axes, signatures: Signatures) -> None:
    names, distances = signatures.separability.index, signatures.separability.to_numpy()[1:, :-1]
    shown = np.tri(len(distances), dtype=bool)
    axes.imshow(np.where(shown, distances, np.nan), cmap="OrRd_r", vmin=0, vmax=2)
    axes.set_title("Separability (Jeffries-Matusita): 0 alike, 2 distinct", loc="right")
    axes.spines[:].set_visible(False)
    if len(names) <= _MOST_LABELLED:
        axes.set_xticks(range(len(distances)), names[:-1], rotation=45, ha="right")
        axes.set_yticks(range(len(distances)), names[1:])
        for row, column in np.argwhere(shown):
            value = distances[row, column]
            style = {"color": "white" if value < 0.8 else "black", "size": min(9, 80 / len(names))}
            axes.text(column, row, f"{value:.2f}", style, ha="center", va="center")
