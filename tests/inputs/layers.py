"""Every place where a vector layer enters."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pytest
import shapely

import landloom

from .town import CODES, TRUTH, read_raster


@dataclass
class Entry:
    """`read(town, source, **options)` gives `truth` if the source holds what `clean(town)` does."""

    clean: Callable
    read: Callable
    truth: object


def entries(table):
    """A decorator that lists a function in `table`."""

    def entry(clean, truth):
        def add(read):
            table[read.__name__] = Entry(clean, read, truth)
            return read

        return add

    return entry


def each(table, *names, but=()):
    """Parametrise a test's `entry` over some of a table, or all."""
    chosen = [name for name in names or table if name not in but]
    return pytest.mark.parametrize("entry", [table[name] for name in chosen], ids=chosen)


def about(value, share=0.01):
    return pytest.approx(value, rel=share)


def labels(result):
    return result.table["label"].dropna().tolist()


def painted(result):
    """The share of pixels that have their stripe's class."""
    names = ["", *result.legend.names]
    found = [names[code] for code in read_raster(result.path).filled(0).ravel()]
    return sum(name == TRUTH[2 * code] for name, code in zip(found, CODES.ravel(), strict=True)) / CODES.size


LAYERS = {}
entry = entries(LAYERS)


@entry(lambda town: town.lots, (TRUTH, about(43_200)))
def regions(town, source, **options):
    result = landloom.map_land_use(source, context=town.zones, **options)
    return labels(result), result.table.area_m2.sum()


@entry(lambda town: town.zones, TRUTH)
def context(town, source, **options):
    return labels(landloom.map_land_use(town.lots, context={"path": source, **options}))


@entry(lambda town: town.houses, about([10] * 12))
def footprints(town, source, **options):
    return landloom.label_buildings(source, **options).table.effective_width.dropna().tolist()


@entry(lambda town: town.houses, ["residential"] * 12)
def footprints_of_a_map(town, source, **options):
    return labels(landloom.map_land_use(town.lots, buildings={"path": source, **options}))


@entry(lambda town: town.zones.assign(land_use=["residential"] * 5 + ["forest"] * 7), 5)
def building_context(town, source, **options):
    table = landloom.label_buildings(town.houses, context=[source], **options).table
    return (table.decided_by == "geometry and context").sum()


@entry(lambda town: town.photos, TRUTH)
def photo_points(town, source, **options):
    return labels(landloom.map_land_use(town.lots, photos={"path": source, **town.trained, **options}))


@entry(lambda town: town.zones, (1, [144] * 3))
def image_examples(town, source, **options):
    result = landloom.classify_image(town.image, examples=source, method="maxlik", **options)
    return painted(result), list(result.summary.figures["example_pixels"].values())


@entry(lambda town: town.lots[1:4], 3 * 36)
def clip(town, source, **options):
    return read_raster(
        landloom.image_indices(town.image, indices="ndvi", clip=source, **options).path
    ).count()


def scores(result):
    return result["n"], result.overall_accuracy


def one_wrong(rows, column="land_use"):
    return rows.assign(**{column: ["forest", *TRUTH[1:]]})


@entry(lambda town: one_wrong(town.zones), about((12, 11 / 12)))
def reference(town, source, layer=None, **options):
    return scores(landloom.assess(town.map, source, reference_layer=layer, **options))


@entry(lambda town: one_wrong(town.zones), about((432, 11 / 12)))
def reference_of_a_raster(town, source, layer=None, **options):
    return scores(landloom.assess(town.classes, source, reference_layer=layer, **options))


@entry(lambda town: one_wrong(town.map, "label"), about((12, 11 / 12, 4.32)))
def assessed_map(town, source, **options):
    result = landloom.assess(source, town.points, **options)
    return *scores(result), result.table.mapped_ha.sum()


@entry(lambda town: town.map, about([14_400] * 3))
def sampled_map(town, source, **options):
    return landloom.sample(source, size=9, **options).table.groupby("stratum").stratum_area_m2.max().tolist()


@entry(lambda town: town.map, about([1 / 3] * 3 + [0]))
def drawn_map(town, source, **options):
    return landloom.draw_map(source, town.new("map.html"), **options).content.shares.tolist()


@entry(lambda town: town.layer(town.lots.exterior.map(shapely.LineString)), True)
def streets(town, source, **options):
    landloom.draw_map(town.map, page := town.new("map.html"), streets=source, **options)
    return "streets.x" in page.read_text("utf-8")


@entry(lambda town: town.lots.assign(reference=""), True)
def sample_to_label(town, source, **options):
    landloom.draw_map(town.map, page := town.new("map.html"), sample=source, **options)
    return "A blind sample of 1" in page.read_text("utf-8")


# The lots and 30 m around them, less the bevelled corners.
@entry(lambda town: town.lots, about(0.0738))
def fetch_area(town, source, **options):
    urls = dict.fromkeys(["panoramax", "nominatim"], town.service)
    settings = {"sources": ["panoramax"], "service_url": urls, "list_only": True}
    return landloom.fetch(source, town.new("fetched"), **settings, **options).summary.figures["area_km2"]


def street_grid(town):
    """An OpenStreetMap extract with a street round each lot."""
    corners = town.lots.to_crs(4326).get_coordinates().round(7)
    numbers = corners.groupby(["x", "y"]).ngroup() + 1
    nodes = corners.assign(n=numbers).drop_duplicates().sort_values("n")
    lines = [f'<node id="{n}" lon="{x}" lat="{y}"/>' for x, y, n in nodes.itertuples(index=False)]
    for lot, ring in numbers.groupby(level=0):
        refs = "".join(f'<nd ref="{n}"/>' for n in ring)
        lines.append(f'<way id="{lot + 1}">{refs}<tag k="highway" v="residential"/></way>')
    (path := town.new("town.osm")).write_text("\n".join(['<osm version="0.6">', *lines, "</osm>"]))
    return path


@entry(lambda town: town.lots[1:4], TRUTH[1:4])
def clip_of_an_extract(town, source, **options):
    bare = {"regions.footprints": False, "regions.tags": False}
    blocks = landloom.map_land_use(street_grid(town), clip=source, context=town.zones, set=bare, **options)
    return sorted(labels(blocks), key=TRUTH.index)


def terrace(town, width):
    west = town.west + 130 + width * np.arange(3)
    return town.layer(shapely.box(west, town.south + 40, west + width, town.south + 74), house=[1, 2, 3])


def hectares_taught(town, aerial=None, **options):
    """Labels too few to train on are refused with their area, which shows how they were read."""
    pytest.importorskip("torch")
    with pytest.raises(landloom.InputError) as refusal:
        landloom.train_builtup(aerial or town.aerial, town.new("mine.onnx"), steps=1, **options)
    if found := re.search(r"([\d.]+) ha of built-up area and ([\d.]+) ha of open", str(refusal.value)):
        return float(found[1]), float(found[2])
    raise refusal.value


@entry(lambda town: terrace(town, 30), (0.3, 4.0))
def training_mask(town, source, **options):
    return hectares_taught(town, mask=source, **options)


@entry(lambda town: terrace(town, 12), 0.3)
def training_footprints(town, source, **options):
    return hectares_taught(town, footprints=source, **options)[0]


@entry(lambda town: terrace(town, 30), (0.3, 0))
def training_clip(town, source, **options):
    return hectares_taught(town, mask=town.lots, clip=source, **options)


def saved(town, rows, name="layer.gpkg", **options):
    gpd.GeoDataFrame(rows).to_file(path := town.new(name), **options)
    return path
