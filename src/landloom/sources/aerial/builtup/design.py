"""The numbers that the network, its training and its use must agree on."""

from pathlib import Path

BLOCK = 16
"""Metres between the blocks that get a feature vector. The network sees 1 m pixels."""

CELL = 8
"""Metres between the cells of the masks."""

MASKS = 8
"""Masks that vote."""

LENIENCE = tuple(0.6 * (MASKS // 2 - mask) for mask in range(MASKS))
"""Log of what a miss costs each mask, against a false alarm. The fifth mask is neutral."""

MIN_PATCH_HA = 0.25
MIN_HOLE_HA = 1.0

CREDIT = (
    "Built-up network trained on imagery of MBRSC, MassGIS, USGS, USDA, NEON, the Estonian Land Board "
    "and OpenAerialMap, with labels by Humans in the Loop, OpenStreetMap contributors and others"
)
FORMAT_KEY = "landloom_builtup_format"
FORMAT_VERSION = "1"
SHIPPED_MODEL = Path(__file__).with_name("lmb_fcn.onnx")
