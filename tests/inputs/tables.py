"""Every place where a table enters. An entry's clean input is a DataFrame."""

import numpy as np
import pandas as pd
import rasterio

import landloom

from .layers import LAYERS, about, entries, labels, one_wrong, painted, scores
from .town import TRUTH

TABLES = {}
entry = entries(TABLES)


def with_degrees(points):
    degrees = points.to_crs(4326).geometry
    return pd.DataFrame(points.drop(columns="geometry")).assign(lon=degrees.x, lat=degrees.y).round(7)


def by_lot(town):
    """Backwards, so that only a join puts it right."""
    return pd.DataFrame({"lot": town.lots.lot, "land_use": TRUTH})[::-1]


def known(result):
    return result.table.label[result.table.decided_by == "known"].tolist()


@entry(by_lot, TRUTH)
def known_regions(town, source):
    return known(landloom.map_land_use(town.lots, context=town.zones, known=source, id="lot", method="paper"))


@entry(
    lambda town: by_lot(town).replace("forest", "public"), [use.replace("forest", "public") for use in TRUTH]
)
def known_buildings(town, source):
    return known(landloom.label_buildings(town.houses, known=source, id="lot", method="paper"))


def corrected(town):
    """As the map's page writes it."""
    table = with_degrees(town.points[:2]).drop(columns="land_use")
    return table.assign(row=[1, 2], label=["water", "public"], origin="corrected")[
        ["row", "lon", "lat", "label", "origin"]
    ]


@entry(corrected, ["water", "public", *TRUTH[2:]])
def corrections(town, source):
    return labels(landloom.map_land_use(town.lots, context=town.zones, known=source, method="paper"))


@entry(lambda town: by_lot(town).assign(land_use=[*TRUTH[:0:-1], "forest"]), about((12, 11 / 12)))
def reference_by_id(town, source):
    return scores(landloom.assess(town.map, source, id="lot"))


@entry(lambda town: with_degrees(one_wrong(town.points)), about((12, 11 / 12)))
def reference_points(town, source):
    return scores(landloom.assess(town.classes, source))


def filled_sample(town):
    landloom.sample(town.map, path := town.new("sample.csv"), size=9)
    table = pd.read_csv(path)
    return table.assign(reference=table.stratum)


@entry(filled_sample, ("stratified", 9, 1))
def sample(town, source):
    result = landloom.assess(town.map, source)
    return result["design"], *scores(result)


@entry(
    lambda town: by_lot(town).set_axis(["lot", "label"], axis=1).assign(decided_by=["known"] + ["a"] * 11),
    (11, 1),
)
def assessed_table(town, source):
    return scores(landloom.assess(source, by_lot(town), id="lot"))


@entry(lambda town: with_degrees(town.points), TRUTH)
def context_points(town, source):
    small = town.lots.set_geometry(town.points.buffer(10, cap_style="square"))
    return labels(landloom.map_land_use(small, context=source))


@entry(lambda town: with_degrees(town.points), 1)
def image_example_points(town, source):
    return painted(landloom.classify_image(town.image, examples=source, method="maxlik"))


def photo_files(town):
    return [f"../{town.folder.name}/café {number}.jpg" for number in range(len(town.photos))]


@entry(lambda town: with_degrees(town.photos).assign(file=photo_files(town), accuracy_m=2.5), TRUTH)
def photos(town, source):
    return LAYERS["photo_points"].read(town, source)


@entry(lambda town: pd.DataFrame({"file": photo_files(town), "land_use": TRUTH}), TRUTH)
def photo_examples(town, source):
    return labels(landloom.label_photos(town.photos, **town.taught | {"examples": source}))


def ties(town):
    """The image truly lies 20 m further east."""
    column, row = np.array([(0.5, 0.5), (35.5, 0.5), (0.5, 11.5), (35.5, 11.5), (18.5, 6.5)]).T
    x, y = town.place()["transform"] @ (column, row)
    return pd.DataFrame({"column": column, "row": row, "x": x + 20, "y": y})


@entry(ties, (20, 0, 5))
def tie_points(town, source, **options):
    result = landloom.register_image(town.image, points=source, order=1, **options)
    with rasterio.open(result.path) as placed:
        east, north = placed.bounds.left - town.west, placed.bounds.bottom - town.south
    return round(east), round(north), result.summary.figures["tie_points"]
