"""What `map` leaves in its folder: the figure and the table of districts."""

import geopandas as gpd
import pytest
from PIL import Image
from shapely import box, union_all

from landloom import InputError, map_land_use


def layer(*shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=gpd.GeoSeries(shapes, crs=32633).translate(500_000, 5_000_000))


LOTS = layer(box(0, 0, 100, 100), box(110, 0, 210, 100))
ZONES = LOTS.assign(zone=["Industrial", "Forest"])
WARD = layer(box(-100, -100, 1000, 1000), name=["All"])


def test_a_size_that_cannot_hold_the_legend_is_refused_before_the_sources_are_read(tmp_path):
    with pytest.raises(InputError, match="do not fit in 60x45mm"):
        map_land_use(LOTS, tmp_path, context="missing.gpkg", size="60x45mm")


def test_a_figure_that_only_the_finished_map_overfills_becomes_a_sheet(tmp_path):
    lots = layer(*(box(20 * i, 0, 20 * i + 20, 50) for i in range(60)), use=[f"Z{i}" for i in range(60)])
    result = map_land_use(lots, tmp_path, known="use", method="paper", context=ZONES, size="90x70mm", dpi=50)
    assert "do not fit in 90x70mm" in " ".join(result.summary.notes)
    assert sorted(Image.open(tmp_path / "map.png").size) == pytest.approx([413, 584], abs=1)


def test_a_street_network_counts_in_no_district():
    streets = union_all([box(-20, -20, 900, -10), *(box(x, -20, x + 5, 900) for x in range(300, 900, 60))])
    regions = layer(box(0, 0, 100, 100), box(110, 0, 210, 100), streets)
    table = map_land_use(regions, context=ZONES, by=WARD).districts.query("area_ha > 0")
    assert table.set_index("class").share.to_dict() == pytest.approx({"industrial": 0.5, "forest": 0.5})


def test_the_districts_of_a_replaced_map_go_with_it_unless_the_table_is_the_users(tmp_path):
    table, how = tmp_path / "districts.csv", {"context": ZONES, "dpi": 50, "overwrite": True}
    map_land_use(LOTS, tmp_path, by=WARD, **how)
    written = table.read_text()
    map_land_use(LOTS, tmp_path, **how)
    assert not table.exists()
    table.write_text(own := written.replace("share", "share,remark"))
    map_land_use(LOTS, tmp_path, **how)
    assert table.read_text() == own
