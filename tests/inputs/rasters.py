"""Every place where a raster enters. An entry's clean input is the keywords of `write_raster`."""

import re

import numpy as np

import landloom

from .layers import about, entries, hectares_taught, labels, painted, scores
from .town import CODES, TRUTH, read_raster, write_raster

RASTERS = {}
entry = entries(RASTERS)
NAMES = {"CLASS_NAMES": '{"0": "residential", "1": "commercial", "2": "forest"}'}
RULES = """\
units = "reflectance"
colours = {forest: "#105634"}
greenness = ndvi  # no smoothing

if greenness > 0.5:
    forest
elif nir < 0.15 and red > 0.2:
    "commercial", 0.8
else:
    residential
"""


def stored(town, clean, name="raster.tif", **changes):
    return write_raster(town.new(name), **town.place() | clean | changes)


def typed(town, text, name, encoding="utf-8"):
    (path := town.new(name)).write_bytes(text.encode(encoding))
    return path


def bands(town):
    values = (town.bands / 10_000).astype("float32")
    return {"values": values, "names": ["red", "nir"], "tags": {"UNITS": "reflectance"}}


def classes(town):
    return {"values": CODES, "tags": NAMES}


@entry(bands, 1)
def classified_image(town, source, **options):
    return painted(landloom.classify_image(source, examples=town.zones, method="maxlik", **options))


@entry(bands, TRUTH)
def image_of_a_map(town, source, **options):
    image = {"path": source, "rules": typed(town, RULES, "mine.rules"), **options}
    return labels(landloom.map_land_use(town.lots, image=image, method="paper", legend="urban"))


@entry(lambda town: {"values": 100 * CODES.astype("int16")}, about([0, 100, 200]))
def dem(town, source, **options):
    result = landloom.image_indices(town.image, indices="elevation", dem=source, **options)
    return read_raster(result.path)[0, 6, 6::12].tolist()


@entry(lambda town: {"values": (CODES == 1).astype("uint8")}, 288)
def cloud_mask(town, source, **options):
    return read_raster(
        landloom.image_indices(town.image, indices="ndvi", mask=source, **options).path
    ).count()


@entry(classes, 1)
def raster_examples(town, source, **options):
    return painted(landloom.classify_image(town.image, examples=source, method="maxlik", **options))


@entry(classes, TRUTH)
def context_raster(town, source, **options):
    return labels(landloom.map_land_use(town.lots, context={"path": source, **options}))


@entry(classes, (12, 1))
def reference_raster(town, source, **options):
    return scores(landloom.assess(town.map, source, **options))


@entry(classes, 1)
def reference_raster_of_a_raster(town, source, **options):
    return landloom.assess(town.classes, source, **options).overall_accuracy


@entry(classes, (12, 1))
def assessed_raster(town, source, **options):
    return scores(landloom.assess(source, town.points, **options))


@entry(classes, about(dict.fromkeys(TRUTH, 14_400), 0.03))
def sampled_raster(town, source, **options):
    return landloom.sample(source, size=9, **options).table.groupby("stratum").stratum_area_m2.max().to_dict()


@entry(classes, ["Residential", "Commercial", "Forest"])
def drawn_raster(town, source, **options):
    landloom.draw_map(source, page := town.new("map.html"), **options)
    return re.findall(r'"title": ?"([^"]*)"', page.read_text("utf-8"))


@entry(lambda town: {"values": 100 * CODES}, True)
def backdrop(town, source, **options):
    landloom.draw_map(town.map, page := town.new("map.html"), backdrop=source, **options)
    return bool(re.search("data:image/(jpeg|webp|png)", page.read_text("utf-8")))


def aerial(town):
    return {"values": read_raster(town.aerial).data[0, ::2, ::2], **town.place(2)}


@entry(aerial, about(4.32, 0.03))
def aerial_image(town, source, **options):
    return landloom.extract_builtup(source, **options).summary.figures["area_ha"]


@entry(aerial, 12)
def aerial_of_a_map(town, source, **options):
    legend = {"classes": {name: {"means": {"aerial": [name]}} for name in ("built_up", "open")}}
    return len(labels(landloom.map_land_use(town.lots, aerial={"path": source, **options}, legend=legend)))


def village(town):
    values = np.zeros_like(CODES)
    values[3:8, 12:18] = 1
    return {"values": values}


@entry(village, (0.3, 4.0))
def training_raster(town, source, **options):
    return hectares_taught(town, mask=source, **options)
