import pytest
from shapely import LineString, Point, box

from landloom import InputError, label_buildings
from landloom.io import osm
from landloom.regions.blocks import make_blocks

STREET = {"highway": "residential"}
GRID = [
    (LineString(ends), STREET) for i in (0, 100, 200) for ends in ([(i, 0), (i, 200)], [(0, i), (200, i)])
]
HOMES = [(box(x, 20, x + 9, 32), {"building": "yes"}) for x in range(10, 80, 18)]


@pytest.mark.parametrize("step", [1, -1])
def test_each_reader_takes_its_own_features(extract, step):
    path = extract(
        [
            (box(0, 0, 9, 9), {"building": "yes", "shop": "bakery", "name": "Café <A&B>"}),
            (box(20, 0, 29, 9), {"building": "no"}),
            (box(0, 0, 99, 99), {"landuse": "retail"}),
            (Point(5, 5), {"amenity": "school"}),
            (LineString([(0, 0), (99, 0)]), STREET),
            (LineString([(0, 9), (99, 9)]), {"railway": "subway", "tunnel": "yes"}),
        ],
        step,
    )
    assert osm.is_extract(path) and osm.is_extract("A.OSM.PBF") and not osm.is_extract("osm.gpkg")
    footprints = osm.read_footprints(path)
    assert footprints[["osm_id", "name", "shop"]].to_numpy().tolist() == [
        [f"way/{step}", "Café <A&B>", "bakery"]
    ]
    assert osm.read_areas(path)["landuse"].tolist() == ["retail"]
    assert osm.read_points(path)["amenity"].tolist() == ["school"]
    assert osm.read_lines(path)["highway"].tolist() == ["residential"]


def test_a_broken_or_empty_extract_is_refused(extract, tmp_path):
    with pytest.raises(InputError, match="no buildings"):
        label_buildings(extract(GRID))
    with pytest.raises(InputError, match="no streets"):
        make_blocks(extract(HOMES))
    (tmp_path / "page.osm.pbf").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="cannot be read"):
        osm.read_footprints(tmp_path / "page.osm.pbf")


def test_a_download_cut_short_is_refused(extract):
    path = extract(HOMES)
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.raises(InputError, match="cannot be read"):
        osm.read_footprints(path)


def test_a_binary_extract_is_read_whole_or_refused(data, tmp_path):
    whole = data / "buildings" / "de_berlin_reinickendorf.osm.pbf"
    assert len(osm.read_footprints(whole)) == 3720
    (tmp_path / "cut.osm.pbf").write_bytes(whole.read_bytes()[:700_000])
    with pytest.raises(InputError, match="cannot be read"):
        osm.read_footprints(tmp_path / "cut.osm.pbf")


def test_use_tags_are_known_labels_unless_ignored(extract):
    path = extract(
        [
            (box(0, 50, 12, 62), {"building": "Church"}),
            (box(20, 50, 32, 62), {"building": "yes", "shop": "bakery"}),
            (box(40, 50, 52, 62), {"building": "apartments", "shop": "bakery"}),
            (box(0, 64, 9, 72), {"building": "garage"}),
            *HOMES,
        ]
    )
    result = label_buildings(path)
    table = result.table
    assert table["label"].tolist() == ["public", "commercial", "residential", "public", *["residential"] * 4]
    assert table["decided_by"].tolist() == [*["known"] * 3, "main building", *["geometry"] * 4]
    assert osm.CREDIT in result.summary.credits
    assert set(label_buildings(path, ignore_tags=True).table["decided_by"]) == {"geometry"}


def test_an_extract_serves_as_context(extract, layer):
    places = [(Point(14, 25), {"shop": "books"}), (box(40, 0, 99, 50), {"landuse": "industrial"})]
    homes = layer([shape for shape, _ in HOMES])
    plain, hinted = (label_buildings(homes, context=extract([*more, *GRID])).table for more in ([], places))
    assert not plain["p_commercial"].equals(label_buildings(homes).table["p_commercial"])  # streets count too
    assert (hinted["p_commercial"] > 2 * plain["p_commercial"]).tolist() == [True, False, False, False]
    assert (hinted["p_industrial"] > 2 * plain["p_industrial"]).tolist() == [False, False, True, True]


def test_streets_rails_and_shores_bound_blocks_but_paths_and_medians_do_not(extract, layer):
    more = [
        (LineString([(0, 50), (100, 50)]), {"highway": "footway"}),
        (LineString([(100, 50), (200, 50)]), {"railway": "rail"}),
        (LineString([(0, 106), (100, 106)]), STREET),
        (box(120, 120, 180, 180), {"natural": "water"}),
    ]
    blocks = make_blocks(extract(GRID + HOMES + more), clip=layer([box(0, 0, 200, 200)]))
    assert sorted(blocks.area) == pytest.approx([3600, 5000, 5000, 6400, 10_000, 10_000], rel=0.07)
    assert blocks.union_all().area == pytest.approx(blocks.area.sum()) == pytest.approx(40_000, rel=0.01)
    assert blocks["block"].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_large_block_is_split_by_land_use_then_between_buildings(extract, layer):
    ring = [(LineString([(0, 0), (600, 0), (600, 150), (0, 150), (0, 0)]), STREET)]
    works = [(box(500, 0, 600, 150), {"landuse": "industrial"})]
    halls = [(box(x, 50, x + 45, 100), {"building": "yes"}) for x in range(10, 550, 70)]
    blocks = make_blocks(extract(ring + works + halls), clip=layer([box(0, 0, 600, 150)]))
    assert blocks.area.max() <= 40_000 and blocks.area.sum() == pytest.approx(90_000, rel=0.01)
    assert (abs(blocks.area - 15_000) < 200).any()
    footprints = layer([shape for shape, _ in halls]).to_crs(blocks.crs)
    assert len(footprints.sjoin(blocks, predicate="within")) == len(halls)


def test_streets_that_stop_short_of_the_edge_still_divide_the_land_along_it(extract):
    corners = [(box(x, y, x + 9, y + 9), {"building": "yes"}) for x in (-60, 250) for y in (-60, 250)]
    stubs = [
        (LineString(ends), STREET) for i in (0, 200) for ends in ([(i, -50), (i, 250)], [(-50, i), (250, i)])
    ]
    blocks = make_blocks(extract(stubs + corners))
    assert len(blocks) == 9
    assert (blocks.area / blocks.convex_hull.area).min() > 0.99


def test_the_verges_between_land_uses_are_shared_out_among_them(extract):
    frame = LineString(box(0, 0, 600, 600).exterior.coords)
    fields = [box(x + 7, y + 7, x + 193, y + 193) for x in (0, 200, 400) for y in (0, 200, 400)]
    blocks = make_blocks(
        extract([(frame, STREET), *((field, {"landuse": "farmland"}) for field in fields), *HOMES])
    )
    assert blocks.area.sum() == pytest.approx(blocks.union_all().area)
    assert (blocks.area / blocks.convex_hull.area).min() > 0.7
