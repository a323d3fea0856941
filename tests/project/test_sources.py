"""A new source is one folder and one line."""

import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pytest

from landloom import InputError, map_land_use

DECLARATION = """
from landloom.core.options import SourceOptions
from landloom.core.source import SourceSpec


class NoiseOptions(SourceOptions):
    loud: float = 60


SPEC = SourceSpec("A text file of decibels.", NoiseOptions, "noise.source:NoiseSource")
"""
SOURCE = """
import numpy as np
import pandas as pd

from landloom.core.evidence import Evidence


class NoiseSource:
    def __init__(self, options, study):
        self.options = options

    def evidence(self):
        level = np.loadtxt(self.options.path)
        likelihoods = pd.DataFrame({"loud": level > self.options.loud, "quiet": level <= self.options.loud})
        features = pd.DataFrame({"decibels": level})
        return Evidence("noise", likelihoods.astype(float), np.ones(len(level)), features, trust=0.8)
"""
COMMAND = """
from landloom.cli import main
from landloom.sources import PACKAGES

PACKAGES["noise"] = "noise"  # the one line
main("map lots.gpkg --noise levels.txt --set noise.loud=45 --legend mine.toml -o out --dpi 50".split())
"""


def test_a_toy_source_gets_a_flag_options_meanings_and_a_say(town):
    Path("noise").mkdir()
    Path("noise/__init__.py").write_text(DECLARATION)
    Path("noise/source.py").write_text(SOURCE)
    Path("levels.txt").write_text("50\n30\n" * 30)
    Path("mine.toml").write_text('[classes]\nbusy.means.noise = ["loud"]\ncalm.means.noise = ["quiet"]\n')
    done = subprocess.run([sys.executable, "-c", COMMAND], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    table = gpd.read_file("out/landuse.gpkg", layer="regions")
    assert table.label.tolist() == ["busy", "calm"] * 30
    assert table.confidence.tolist() == pytest.approx([0.9] * 60)
    assert set(table.decided_by) == {"noise"}
    assert "[noise]" in Path("out/project.toml").read_text()


def test_a_misspelt_source_in_a_legend_is_refused(town):
    legend = {"classes": {"homes": {"means": {"building": ["residential"]}}, "shops": {}}}
    with pytest.raises(InputError, match=r"means\.building\b"):
        map_land_use(town, context="zoning.gpkg", legend=legend)
