"""How often the values of zoning, assessors' and land-cover layers are read rightly, and wrongly.

python benchmarks/words.py [--show] [development | held_out | TABLE.csv]...

A table has the columns `value` and `accepted`: the right classes of `urban`, separated by `|`.
"""

import sys
import tomllib
from pathlib import Path

import pandas as pd

from landloom import load_legend
from landloom.sources.context.matching import match_values


def answers(name):
    """By legend, each value's right classes. The class "" means that naming none is right."""
    if name.endswith(".csv"):
        table = pd.read_csv(name, keep_default_na=False)
        return {"urban": dict(zip(table["value"], table["accepted"], strict=True))}
    groups = tomllib.loads((Path(__file__).parent / "words" / f"{name}.toml").read_text(encoding="utf-8"))
    return {
        legend: {
            value.strip(): key.split("/")[place].strip()
            for key, values in groups.items()
            for value in values.split(";")
        }
        for place, legend in enumerate(["urban", "planning"])
    }


def score(name, show):
    for legend, accepted in answers(name).items():
        matched = match_values(accepted, "zone", load_legend(legend), {})
        # A value that may be several classes gives no label by itself.
        labels = matched[matched.sum(axis=1) == 1].idxmax(axis=1).reindex(accepted, fill_value="")
        right = pd.Series({value: label in accepted[value].split("|") for value, label in labels.items()})
        misread = ~right & (labels != "")
        print(
            f"{name}, {legend}: {len(right)} values, {right.mean():.1%} right, {misread.mean():.1%} misread"
        )
        for value in right.index[~right] if show else []:
            print(f"    {value}: {labels[value] or '-'}, not {accepted[value] or '-'}")


if __name__ == "__main__":
    for name in [word for word in sys.argv[1:] if word != "--show"] or ["development", "held_out"]:
        score(name, "--show" in sys.argv)
