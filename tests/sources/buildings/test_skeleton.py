import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from landloom.core.crs import to_metric
from landloom.sources.buildings.measures import (
    branching_degree,
    centre_line,
    effective_width,
    straight_skeleton,
)
from landloom.sources.buildings.skeleton import MAX_CORNERS, skeletons_of

BAR = box(0, 0, 30, 10)
WINGS = {
    "bar": (BAR, 0),
    "square": (box(0, 0, 10, 10), 0),
    "L": (BAR | box(0, 0, 10, 30), 1),
    "T": (BAR | box(10, 0, 20, 25), 0.5),
    "cross": (BAR | box(10, -10, 20, 20), 2 / 3),
    "court": (box(0, 0, 40, 40) - box(10, 10, 30, 30), 3),
    "two parts": (BAR | box(0, 20, 15, 30), 0.5),
}


def cgal_skeleton(polygon):
    cgal = pytest.importorskip("compas_cgal._straight_skeleton_2")
    rings = shapely.get_rings(shapely.force_3d(shapely.orient_polygons(polygon)))
    shell, *holes = (np.array(ring.coords)[:-1] for ring in rings)
    points, numbers, arcs, kinds = map(
        np.asarray, cgal.create_interior_straight_skeleton_with_holes(shell, holes)
    )
    xy = np.zeros((numbers.max() + 1, 2))
    xy[numbers] = points[:, :2]
    return shapely.multilinestrings(xy[arcs[kinds.ravel() != 2]])


@st.composite
def plans(draw):
    """Rooms on a grid, full of exact ties and courtyards; or a jagged star."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    count = draw(st.integers(3, 14))
    if draw(st.booleans()):
        corner = rng.integers(0, 8, (count, 2))
        rooms = shapely.union_all(box(*(4 * corner).T, *(4 * (corner + rng.integers(1, 4, (count, 2)))).T))
        return max(shapely.get_parts(rooms), key=shapely.area)
    angle = (np.arange(3 * count) + rng.uniform(0, 0.9, 3 * count)) * 2 * np.pi / (3 * count)
    return shapely.Polygon(
        rng.uniform(3, 30, (3 * count, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    )


def test_a_rectangle_has_a_ridge_and_four_hips():
    hips = [[(x, y), (5 if x == 0 else 25, 5)] for x in (0, 30) for y in (0, 10)]
    assert straight_skeleton(BAR).equals(shapely.MultiLineString([*hips, [(5, 5), (25, 5)]]))
    assert centre_line(BAR).equals(shapely.LineString([(0, 5), (30, 5)]))


@pytest.mark.parametrize("name", WINGS)
@pytest.mark.parametrize("turn", [0, 33])
def test_wings_of_one_width_give_that_width_and_their_branching(name, turn):
    shape, branching = WINGS[name]
    shape = affinity.translate(affinity.rotate(shape, turn), 500_000, 5_000_000)
    assert effective_width(shape) == pytest.approx(10, abs=1e-3)
    assert branching_degree(shape) == pytest.approx(branching, abs=1e-3)


def test_a_bay_window_and_wobbly_walls_are_no_wings():
    wobbly = shapely.Polygon(
        np.array(BAR.segmentize(0.2).exterior.coords)[:-1]
        + np.random.default_rng(0).normal(0, 1e-3, (400, 2))
    )
    for shape in (BAR | box(14, 0, 16, 11), wobbly):
        assert effective_width(shape) == pytest.approx(10, abs=0.2)
        assert branching_degree(shape) < 0.02


@given(plans(), st.floats(0, 90), st.sampled_from([0, 1e-9, 1e-6, 1e-3]))
def test_a_skeleton_is_a_roof_over_its_polygon(plan, turn, noise):
    shaken = shapely.transform(affinity.rotate(plan, turn), lambda xy: xy + noise * np.sin(1e3 * xy[:, ::-1]))
    plan = shaken if shaken.is_valid else plan
    xy, depth, _, arcs = skeletons_of(np.array([plan]))
    lines = shapely.linestrings(xy[arcs])
    assert shapely.covers(plan.buffer(0.02), lines).all()
    # No roof rises faster than its walls move, nor stands higher than its distance from them.
    assert (np.abs(np.diff(depth[arcs])[:, 0]) <= shapely.length(lines) + 0.02).all()
    assert (depth <= shapely.distance(plan.boundary, shapely.points(xy)) + 0.02).all()
    corners = shapely.extract_unique_points(plan.simplify(0.1))
    assert shapely.distance(shapely.get_parts(corners), shapely.multilinestrings(lines)).max() < 0.1
    assert plan.buffer(0.02).covers(centre_line(plan))


@given(plans())
def test_skeletons_are_cgals(plan):
    if plan.boundary.is_simple:  # CGAL takes no rings that touch
        assert straight_skeleton(plan).hausdorff_distance(cgal_skeleton(plan)) < 1e-4


@given(plans(), st.floats(0.5, 20))
def test_width_scales_with_the_plan_and_branching_does_not(plan, factor):
    plan = shapely.transform(plan.simplify(0), lambda xy: xy + 0.01 * np.sin(1e3 * xy[:, ::-1] + xy))
    larger = affinity.scale(plan, factor, -factor)
    assert effective_width(larger) == pytest.approx(factor * effective_width(plan), rel=1e-4)
    assert branching_degree(larger) == pytest.approx(branching_degree(plan), abs=1e-3)


def test_real_footprints_match_cgal(data):
    shapes = to_metric(
        gpd.read_parquet(data / "buildings" / "small" / "fi_helsinki.parquet").geometry
    ).explode()
    shapes = shapes[shapes.is_valid & shapes.boundary.is_simple].remove_repeated_points()
    distance = shapely.hausdorff_distance(straight_skeleton(shapes).to_numpy(), [*map(cgal_skeleton, shapes)])
    assert len(shapes) > 400 and distance.max() < 0.001


def test_rings_that_touch_and_outlines_past_the_limit_are_measured():
    touching = shapely.Polygon(box(0, 0, 40, 40).exterior, [[(0, 20), (20, 10), (20, 30)]])
    ring = shapely.Point(0, 0).buffer(50, MAX_CORNERS).exterior.buffer(5)
    assert touching.is_valid and 10 < effective_width(touching) < 20
    assert effective_width(ring) == pytest.approx(10, abs=0.05)


def test_results_take_the_form_of_the_input():
    shapes = gpd.GeoSeries([BAR, None, shapely.Point(0, 0), shapely.Polygon()], list("abcd"), crs=32633)
    widths, lines = effective_width(shapes), centre_line(shapes)
    assert widths["a"] == pytest.approx(10, rel=0.01) and widths[1:].isna().all()
    assert lines.crs == shapes.crs and lines.isna().tolist() == [False, True, True, True]
    assert np.isnan(effective_width(None)) and len(effective_width([])) == 0


@pytest.mark.parametrize("crs", [4326, 3857, 2263])
def test_a_geoseries_is_measured_on_the_ground_in_any_crs(crs):
    hall = gpd.GeoSeries([shapely.box(583_000, 4_507_000, 583_030, 4_507_010)], crs=32618).to_crs(crs)
    assert effective_width(hall)[0] == pytest.approx(10, rel=0.001)
    assert centre_line(hall).to_crs(32618).length[0] == pytest.approx(30, rel=0.001)
