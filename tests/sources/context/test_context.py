import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine

from landloom import InputError, load_legend
from landloom.core.evidence import Evidence, Study
from landloom.core.options import Run
from landloom.io.classes import RasterClass
from landloom.io.geotiff import write_classes
from landloom.io.rasters import Raster
from landloom.sources.context.matching import match_values
from landloom.sources.context.options import ContextOptions
from landloom.sources.context.source import ContextSource

X, Y, CRS = 500_000, 5_000_000, 32633
URBAN = load_legend("urban")


def box(west, south, east, north):
    return shapely.box(X + west, Y + south, X + east, Y + north)


def layer(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=CRS)


LOTS = [box(0, 0, 100, 100), box(100, 0, 200, 100), box(200, 0, 220, 20), None, box(5000, 0, 5100, 100)]


def source(data, known=None, **options):
    labels = pd.Series(known, index=range(len(LOTS)), dtype="str")
    study = Study(gpd.GeoSeries(LOTS, crs=CRS), URBAN, labels, np.zeros(len(LOTS), np.intp), Run(workers=1))
    return ContextSource(ContextOptions(path=data, **options), study, "zoning")


def test_zones_speak_by_the_share_that_they_cover():
    zones = layer([box(0, 0, 125, 100), box(125, 0, 150, 100)], zone=["Residential", "Heavy industrial"])
    found = source(zones.to_crs(4326)).evidence()
    np.testing.assert_allclose(found.coverage, [1, 0.5, 0, 0, 0], atol=1e-4)
    np.testing.assert_allclose(found.likelihoods.loc[1, ["residential", "industrial"]], 0.5, atol=1e-4)
    np.testing.assert_allclose(found.features["is:Residential"], [1, 0.25, 0, np.nan, np.nan], atol=1e-4)


def test_an_intricate_polygon_gives_the_exact_share():
    turn = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    radius = 70 + 20 * np.sin(40 * turn)
    star = shapely.Polygon(np.column_stack([X + 110 + radius * np.cos(turn), Y + 40 + radius * np.sin(turn)]))
    found = source(layer([star], kind=["forest"])).evidence()
    np.testing.assert_allclose(
        found.coverage[:2], [star.intersection(lot).area / lot.area for lot in LOTS[:2]]
    )


def test_a_small_polygon_lies_on_top_of_a_large_one():
    zones = layer([box(0, 0, 900, 900), box(0, 0, 70, 100)], use=["residential", "school"])
    assert source(zones).evidence().likelihoods.loc[0, "public"] == pytest.approx(0.7**3 / (0.7**3 + 0.3**3))


def test_a_point_speaks_for_a_small_lot_and_not_for_a_park():
    points = shapely.points([(X + 50, Y + 50), (X + 210, Y - 3)])
    found = source(layer(points, amenity=["cafe", "cafe"])).evidence()
    np.testing.assert_allclose(found.coverage, [0.04, 0, 1, 0, 0])
    assert found.likelihoods.loc[2].idxmax() == "commercial"


def test_lines_empty_shapes_and_bow_ties_stop_nothing():
    bow_tie = shapely.Polygon([(X, Y), (X + 100, Y + 100), (X + 100, Y), (X, Y + 100)])
    track = shapely.LineString([(X + 150, Y - 50), (X + 150, Y + 150)])
    found = source(layer([bow_tie, track, None, shapely.Polygon()], use=["park", "railway"] * 2)).evidence()
    np.testing.assert_allclose(found.coverage[:2], [0.5, 0.16])
    assert found.likelihoods.idxmax(axis=1)[:2].tolist() == ["recreation", "transport"]


def test_codes_say_nothing_until_they_are_given_a_meaning():
    zones = layer(LOTS[:2], code=["C-1", "IA"])
    silent = source(zones).evidence()
    assert not silent.coverage.any()
    assert "context.zoning.means.residential=" in silent.summary.notes[0]
    told = source(zones, means={"Residential": "c-*", "industrial": ["IA"]}).evidence()
    assert told.likelihoods.idxmax(axis=1)[:2].tolist() == ["residential", "industrial"]
    with pytest.raises(InputError, match="'homes', but the classes are residential"):
        source(zones, means={"homes": "C-1"})


def test_the_class_column_is_found_among_ids_names_and_measures():
    zones = layer(
        LOTS[:2],
        OBJECTID=[1, 2],
        name=["North", "South"],
        acres=[2.4, 2.5],
        state=["MA"] * 2,
        zone=["park", "retail"],
    )
    assert source(zones).layer.column == "zone"
    zones["overlay"] = ["flood", "heritage"]
    with pytest.raises(InputError, match=r"zone, overlay.*--set context.zoning.column="):
        source(zones)
    assert source(zones, column="Overlay").layer.column == "overlay"


def test_a_layer_that_misses_the_regions_is_refused_with_both_extents():
    with pytest.raises(InputError, match=r"longitude.*does not overlap the regions \(longitude 15.0"):
        source(layer([box(90_000, 0, 90_100, 100)], zone=["park"]))


@pytest.mark.parametrize(
    ("value", "column", "expected"),
    [
        ("LOW_DENSITY_RESIDENTIAL", "zone", ["residential"]),
        ("Non-residential", "zone", []),
        ("Business park", "zone", ["commercial"]),
        ("Parks", "zone", ["recreation"]),
        ("Sparkling", "zone", []),
        ("bakery", "shop", ["commercial"]),
        ("forest_grass", "", ["recreation", "farmland", "forest"]),
        ("shop=farm", None, ["commercial"]),
        ("office=government", None, ["public"]),
        ("amenity=bench", None, []),
        ("man_made=water_tower", None, []),
    ],
)
def test_values_find_their_classes(value, column, expected):
    matched = match_values([value], column, URBAN, {})
    assert list(matched.columns[matched.any()]) == expected


def test_a_class_raster_speaks_through_its_names_or_its_codes(tmp_path):
    codes = np.full((10, 20), 1, np.uint8)
    codes[:, 10:], codes[:5, 10:] = 2, 255
    raster = Raster.from_array(codes, Affine(10, 0, X, 0, -10, Y + 100), CRS, nodata=255)
    classes = {1: RasterClass("water", "#0000ff"), 2: RasterClass("Cropland", "#ffff00")}
    write_classes(tmp_path / "cover.tif", raster.grid, [(raster.grid.window, codes)], classes)
    for found in (source(tmp_path / "cover.tif"), source(raster, means={"water": [1], "farmland": [2]})):
        evidence = found.evidence()
        np.testing.assert_allclose(evidence.coverage, [1, 0.5, 0, 0, 0], atol=1e-6)
        assert evidence.likelihoods.idxmax(axis=1)[:2].tolist() == ["water", "farmland"]


def test_a_raster_of_measures_gives_features_and_no_opinion():
    lights = np.tile(np.repeat([0.5, 7.5], 10), (10, 1))
    found = source(Raster.from_array(lights, Affine(10, 0, X, 0, -10, Y + 100), CRS)).evidence()
    np.testing.assert_allclose(found.features["mean_1"], [0.5, 7.5, np.nan, np.nan, np.nan])
    assert found.summary.figures["unused"] == 1
    assert "count only with known labels" in found.summary.notes[0]
    assert not found.coverage.any()


@pytest.mark.parametrize("hidden", [True, False])
def test_a_layer_is_hidden_from_known_regions_only_when_told(hidden):
    tags = layer(LOTS[:3], landuse=["forest", None, "retail"], amenity=[None, "school", None])
    found = source(tags, known=["forest", "public", None, None, None], hide=hidden).evidence()
    assert (found.coverage[:2] == 0).all() == hidden
    assert found.features[:2].isna().all(axis=None) == hidden
    assert found.features.loc[2].notna().any()


@pytest.mark.parametrize(
    ("north", "expected"), [(400, [0, 0.8, 1]), (50, [0, 0, 0])], ids=["whole", "broken"]
)
def test_the_sea_lies_to_the_right_of_a_coastline(tmp_path, north, expected):
    coast = layer(shapely.points([(X + 120, Y + y) for y in (-50, 10, 30, north)])).to_crs(4326).geometry
    nodes = "".join(f'<node id="{i}" lon="{p.x:.7f}" lat="{p.y:.7f}"/>' for i, p in enumerate(coast, 1))
    way = "".join(f'<nd ref="{i}"/>' for i in range(1, 5)) + '<tag k="natural" v="coastline"/>'
    (tmp_path / "bay.osm").write_text(f'<osm version="0.6">{nodes}<way id="1">{way}</way></osm>')
    found = source(tmp_path / "bay.osm").evidence()
    np.testing.assert_allclose((found.coverage * found.likelihoods["water"])[:3], expected, atol=0.06)


def strip(codes, dtype):
    """A raster with one code under each of the first two lots, and the other codes south of them."""
    values = np.resize(np.array(codes, dtype), (40, 20))
    values[:10, :10], values[:10, 10:] = codes[:2]
    return Raster.from_array(values, Affine(10, 0, X, 0, -10, Y + 100), CRS)


@pytest.mark.parametrize(
    ("codes", "dtype"), [(range(1, 500), "uint16"), ([2**24 + 1, 2**24], "int32"), ([1, 2], "float32")]
)
def test_means_makes_a_raster_one_of_classes_however_many_or_long_its_codes(codes, dtype):
    opened = source(strip(list(codes), dtype), means={"water": codes[0], "farmland": codes[1]})
    assert opened.classes == ["farmland", "water"]
    found = opened.evidence()
    assert found.likelihoods.idxmax(axis=1)[:2].tolist() == ["water", "farmland"]
    assert "mean_1" not in found.features


@pytest.mark.parametrize(
    ("kind", "expected"), [(None, {"mean_1", "is:3"}), ("classes", {"is:3"}), ("measure", {"mean_1"})]
)
@pytest.mark.parametrize("count", [2, 400])
def test_whole_numbers_are_codes_and_a_measure_unless_the_user_says(kind, expected, count):
    found = source(strip(list(range(3, 3 + count)), "int16"), kind=kind).evidence()
    assert {"mean_1", "is:3"} & set(found.features) == expected


def test_means_may_give_the_codes_of_a_raster_that_has_names(tmp_path):
    raster = strip([41, 42], "uint8")
    classes = {41: RasterClass("Deciduous Forest", "#00ff00"), 42: RasterClass("Evergreen Forest", "#008800")}
    write_classes(tmp_path / "cover.tif", raster.grid, [(raster.grid.window, raster.source[0])], classes)
    found = source(tmp_path / "cover.tif", means={"recreation": 41}).evidence()
    assert found.likelihoods.idxmax(axis=1)[:2].tolist() == ["recreation", "forest"]
    assert found.features.loc[0, ["is:41", "is:Deciduous Forest"]].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("rows", [2, 200])
def test_the_class_column_does_not_depend_on_how_varied_the_values_are(rows):
    owners = [f"owner {i}" for i in range(rows)]
    with pytest.raises(InputError, match=r"several columns.*holder, status"):
        source(layer([LOTS[0]] * rows, holder=owners, status="park"))
    with pytest.raises(InputError, match=r"several columns.*remark, CODE_18"):
        source(layer([LOTS[0]] * rows, CODE_18=range(rows), remark=["new", "old"] * (rows // 2)))
    assert source(layer([LOTS[0]] * rows, holder=owners, landuse="park")).column == "landuse"


def test_numeric_columns_are_averaged_by_area():
    tracts = layer(
        [box(0, 0, 125, 100), box(125, 0, 210, 100)], jobs=[10, 50], income=["1,5", None], tract_id=[7, 8]
    )
    features = source(tracts).evidence().features
    np.testing.assert_allclose(features["mean:jobs"], [10, 40, 50, np.nan, np.nan])
    np.testing.assert_allclose(features["mean:income"], [1.5, 1.5, np.nan, np.nan, np.nan])
    assert "mean:tract_id" not in features


def test_unread_values_are_named_with_their_share():
    found = source(layer([box(0, 0, 150, 100), box(150, 0, 200, 100)], zone=["Wohnen", "SD-4"])).evidence()
    assert found.summary.figures["means"] == {"residential": ["Wohnen"]}
    assert found.summary.figures["unused"] == pytest.approx(0.25)
    assert "25% of zoning has values of zone that name no class" in found.summary.notes[0]
    assert "SD-4" in found.summary.notes[0]


@pytest.mark.parametrize(
    ("grass", "park", "expected"),
    [
        ([box(0, 0, 100, 40), box(0, 50, 100, 90)], False, ["recreation"]),
        ([box(0, y, 100, y + 100) for y in range(0, 5000, 105)], False, ["farmland"]),
        ([box(0, y, 100, y + 100) for y in range(0, 5000, 105)], True, ["recreation"]),
        ([box(0, 0, 100, 200)], False, ["recreation", "farmland"]),
    ],
    ids=["lawns", "fields between ditches", "the same in a park", "a lone field"],
)
def test_grass_is_pasture_in_open_country_and_lawn_in_small_pieces(grass, park, expected):
    tags = layer([*grass, box(0, 0, 100, 300)], landuse=["grass"] * len(grass) + [None], leisure=None)
    tags.loc[len(grass), "leisure"] = "park" if park else "firepit"
    first = source(tags).evidence().likelihoods.loc[0]
    assert list(first.index[first > 0.4]) == expected


def overture(shapes, **columns):
    return layer(shapes, id=list("abc"), version=1, sources="[]", **columns)


def test_overtures_places_land_use_and_buildings_are_read_by_their_classes():
    hierarchies = [["food_and_drink", "thai_restaurant"], ["shopping", "haberdashery"], ["education", "dojo"]]
    taxonomy = [{"primary": names[-1], "hierarchy": names} for names in hierarchies]
    houses = shapely.buffer(shapely.centroid(LOTS[:3]), 5)
    for rows, expected in [
        (overture(shapely.centroid(LOTS[:3]), taxonomy=taxonomy), ["commercial", "commercial", "public"]),
        (
            overture(
                LOTS[:3], subtype=["agriculture", "developed", "park"], **{"class": [None, "works", "x"]}
            ),
            ["farmland", "industrial", "recreation"],
        ),
        (
            overture(
                houses, has_parts=False, subtype="civic", **{"class": ["detached", "retail", "toilets"]}
            ),
            ["residential", "commercial", "public"],
        ),
    ]:
        found = source(rows).evidence()
        assert found.likelihoods.idxmax(axis=1)[:3].tolist() == expected
        assert "Overture" in found.summary.credits[0]


def test_a_place_that_has_closed_for_good_says_nothing():
    status = ["open", "permanently_closed", None]
    rows = overture(shapely.centroid(LOTS[:3]), taxonomy=[{"primary": "bakery"}] * 3, operating_status=status)
    assert (source(rows).evidence().coverage[:3] > 0).tolist() == [True, False, True]


def test_points_that_the_footprints_have_counted_only_refine_their_evidence(tmp_path):
    nodes = layer(shapely.points([(X + 210, Y + 10), (X + 50, Y + 50)])).to_crs(4326).geometry
    text = "".join(
        f'<node id="{i}" lon="{p.x:.7f}" lat="{p.y:.7f}"><tag k="amenity" v="{use}"/></node>'
        for i, (p, use) in enumerate(zip(nodes, ["school", "parking"], strict=True), 1)
    )
    (path := tmp_path / "town.osm").write_text(f'<osm version="0.6">{text}</osm>')
    uses = pd.DataFrame(0.5, index=range(5), columns=["residential", "public"])
    footprints = Evidence("buildings", uses, np.ones(5), uses, trust=1, includes=(str(path),))
    alone, after = source(path).evidence(), source(path).evidence([footprints])
    np.testing.assert_allclose([alone.coverage[:3], after.coverage[:3]], [[0.04, 0, 1], [0.04, 0, 0]])
    assert after.refinement["public"].tolist() == [0, 0, 1, 0, 0]
    assert after.features.equals(alone.features)


def test_means_may_name_a_use_in_place_of_a_class():
    matched = match_values(["C-1", "shop=vacant"], None, load_legend("planning"), {"residential": ["C-*"]})
    assert matched.stack()[lambda cells: cells > 0].index.tolist() == [
        ("C-1", "single_family"),
        ("C-1", "multi_family"),
    ]


def test_only_the_commonest_values_have_their_words_read(monkeypatch):
    monkeypatch.setattr("landloom.sources.context.matching.MOST_READ", 1)
    zones = layer([LOTS[0], LOTS[1], LOTS[1], LOTS[2]], zone=["Bosque", "Wohnen", "Wohnen", "water"])
    assert source(zones).classes == ["residential", "water"]
