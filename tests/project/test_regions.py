"""Grids as the regions, and class areas by district."""

import json
from pathlib import Path

import geopandas as gpd
import h3
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, map_land_use
from landloom.regions.grid import make_grid

WEST, SOUTH = 500_000, 5_000_000


def layer(*shapes, crs=32633, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def box(west, south, east, north):
    return shapely.box(WEST + west, SOUTH + south, WEST + east, SOUTH + north)


def test_a_grid_maps_its_cells_and_its_project_makes_them_again(town, cli):
    assert (
        cli("map", "lots.gpkg", "--grid", 60, "--context", "zoning.gpkg", "--dpi", 50, "-o", "out").status
        == 0
    )
    cells = gpd.read_file("out/landuse.gpkg", layer="regions")
    assert cells.crs == 32633 and (cells.area == 3600).all()
    assert cells.union_all().equals(box(-20, -20, 400, 160))
    assert cells.set_index("cell").label["60m_32633_E500160_N5000040"] == "commercial"
    assert map_land_use("out/project.toml", "again").table.cell.tolist() == cells.cell.tolist()


@pytest.mark.parametrize("grid", ["100", "h3:10"])
@pytest.mark.parametrize(("lon", "lat"), [(15, 45), (-70.6, -33.4), (180, -16.8)])
def test_cells_are_those_that_meet_the_area_and_keep_their_ids_in_another(grid, lon, lat):
    islands = [shapely.Point(0, 0).buffer(400), shapely.Point(30_900, 700).buffer(3)]
    area = gpd.GeoSeries(islands, crs=f"+proj=laea +lon_0={lon} +lat_0={lat}")
    cells = make_grid(area, grid).set_index("cell")
    ground = area.to_crs(cells.crs).union_all()
    assert cells.intersects(ground).all() and cells.index.is_unique
    assert cells.intersection(ground).area.sum() == pytest.approx(ground.area, rel=1e-4)
    wider = make_grid(area.buffer(200), grid).set_index("cell")
    assert wider.geometry[cells.index].geom_equals(cells.geometry).all()
    if grid != "100":
        centres = cells.centroid.to_crs(4326)
        assert [h3.latlng_to_cell(point.y, point.x, 10) for point in centres] == cells.index.tolist()


def test_an_area_along_the_grids_lines_gains_no_cells_from_reprojection():
    assert len(make_grid(layer(box(0, 0, 500, 300)).to_crs(4326).geometry, "100")) == 15


@pytest.mark.parametrize("grid", [None, 200])
def test_an_extracts_map_is_in_its_utm_zone(extract, grid):
    table = map_land_use(extract[0], grid=grid, footprints=False).table
    assert table.crs.to_epsg() == 32632
    assert extract[1].to_crs(32632).within(table.union_all()).all()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (1, "over the limit of 2,000,000"),
        ("h3:15", "over the limit"),
        ("h3:16", "h3:4 to h3:15"),
        (0, "whole metres"),
    ],
)
def test_a_grid_that_is_too_fine_or_misspelt_is_refused(town, grid, message):
    with pytest.raises(InputError, match=message):
        map_land_use(layer(box(0, 0, 90_000, 90_000)), grid=grid, context="zoning.gpkg")


def test_regions_are_split_among_districts_by_true_area(town, cli):
    """The zones are 120 m wide and 150 m deep, and the boundary runs through the middle of some lots."""
    shapes = box(-50, 0, 135, 150), box(135, 0, 300, 75), box(135, 75, 300, 150), box(900, 0, 999, 99)
    layer(*shapes, Name=["<West>", "=East", "=East", "Far"]).to_crs(3857).to_file("wards.gpkg")
    flags = "--context", "zoning.gpkg", "--by", "wards.gpkg", "--dpi", 50
    said = cli("map", "lots.gpkg", *flags, "-o", "out", "--json").json
    table = map_land_use("out/project.toml", "again").districts
    found = table[table.area_ha > 0].set_index(["district", "class"]).area_ha
    widths = {
        ("<West>", "residential"): 120,
        ("<West>", "commercial"): 15,
        ("=East", "commercial"): 105,
        ("=East", "forest"): 60,
    }
    assert found.to_dict() == pytest.approx({key: 0.015 * width for key, width in widths.items()}, rel=0.002)
    assert np.allclose(table.groupby("district").share.sum(), 1)
    assert said["districts"] == table.to_dict("records")
    assert said["skipped"]["districts that miss the map"] == ["Far"]
    assert "0.9 ha of the map lie in no district." in said["notes"]
    written = pd.read_csv("out/districts.csv")
    assert np.allclose(written.area_ha, table.area_ha) and set(written.district) == {"<West>", "'=East"}
    assert "&lt;West&gt;" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("districts", "message"),
    [
        (layer(box(9000, 0, 9900, 99)), "does not overlap the map"),
        (layer(box(-99, 0, 0, 150), box(400, 0, 500, 150)), "No district of"),
        (layer(box(0, 0, 9, 9).centroid), "has no polygons"),
    ],
)
def test_districts_that_miss_the_map_are_refused_before_the_sources_are_read(town, districts, message):
    with pytest.raises(InputError, match=message):
        map_land_use(town, context="missing.gpkg", by=districts)


def test_columns_that_a_geopackage_cannot_hold_as_they_are_come_with_a_note(town):
    many = pd.DataFrame(np.arange(60 * 2100).reshape(60, -1)).add_prefix("c")
    rows = pd.concat([town.assign(Lot="x"), many], axis=1)
    notes = " ".join(map_land_use(rows, "out", context="zoning.gpkg", dpi=50).summary.notes)
    assert "'Lot' as 'Lot_2'" in notes and "in the column other_columns" in notes
    written = gpd.read_file("out/landuse.gpkg", layer="regions")
    unfolded = written.join(pd.DataFrame(map(json.loads, written.other_columns)))
    assert unfolded[many.columns].equals(many) and written.label.tolist() == town.truth.tolist()
