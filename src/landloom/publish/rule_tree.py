"""Draw a threshold tree, from its root on the left to a row for each leaf."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from landloom.io.output import atomic
from landloom.publish.sheet.canvas import default_style
from landloom.sources.image.rules import Branch, Leaf, Rules

_COLUMN, _ROW = 1.75, 0.42  # inches
_MOST_DOTS = 6000
_LINE = "#777777"


def draw_rules(rules: Rules, colours: Mapping[str, str], path: Path) -> None:
    """Write the drawing, in the format that the name ends in."""
    with default_style(), rc_context({"text.parse_math": False, "font.size": 8}), atomic(path) as draft:
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        rows, depths = count(), []

        def draw(node: Branch | Leaf, depth: int) -> float:
            """Draw a node and all that follows it, and give its row."""
            box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": _LINE}
            if isinstance(node, Leaf):
                depths.append(depth)
                row, text = float(next(rows)), f"{node.name}  {node.confidence:.0%}"
                box["facecolor"] = colours.get(node.name, "#cccccc")
            else:
                yes, no = draw(node.yes, depth + 1), draw(node.no, depth + 1)
                row, text = (yes + no) / 2, node.text.replace(" <", "\n<").replace(" >", "\n>")
                axes.plot(
                    [depth + 1, depth, depth, depth + 1], [yes, yes, no, no], color=_LINE, linewidth=0.8
                )
                for answer, end in (("yes", yes), ("no", no)):
                    axes.text(depth + 0.5, end - 0.05, answer, color=_LINE, ha="center", va="bottom", size=7)
            dark = isinstance(node, Leaf) and _is_dark(box["facecolor"])
            axes.text(
                depth, row, text, ha="center", va="center", bbox=box, color="white" if dark else "black"
            )
            return row

        draw(rules.root, 0)
        width, height = max(depths) + 1.4, len(depths) + 0.6
        axes.set(xlim=(-0.7, width - 0.7), ylim=(height - 0.8, -0.8))
        axes.set_axis_off()
        size = width * _COLUMN, height * _ROW
        figure.set_size_inches(size)
        figure.savefig(draft, dpi=min(110, _MOST_DOTS / max(size)))


def _is_dark(colour: str) -> bool:
    red, green, blue = bytes.fromhex(colour[1:])
    return 0.3 * red + 0.59 * green + 0.11 * blue < 130
