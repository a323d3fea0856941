from itertools import combinations

import numpy as np
import pytest

from landloom.core.colours import PALETTE
from landloom.core.legend import load_legend, shipped_legends

# Machado, Oliveira & Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protan": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deutan": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.01182, 0.04294, 0.968881],
    ],
    "tritan": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.3039],
    ],
}


@pytest.mark.parametrize("vision", VISION)
def test_colour_blind_readers_can_tell_every_pair_apart(vision):
    color = pytest.importorskip("skimage.color")
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in (*PALETTE, "#ffffff")]) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ np.transpose(VISION[vision])).clip(0, 1)
    lab = color.xyz2lab(seen @ color.colorconv.xyz_from_rgb.T)
    assert min(color.deltaE_ciede2000(one, other) for one, other in combinations(lab, 2)) > 10


@pytest.mark.parametrize("name", shipped_legends())
def test_a_shipped_legend_has_a_colour_of_the_palette_for_each_class(name):
    colours = list(load_legend(name).colours.values())
    assert len(set(colours) & set(PALETTE)) == len(colours)
