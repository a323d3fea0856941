import numpy as np
import pytest
import shapely
from scipy.spatial import Delaunay
from shapely import affinity, box

from landloom.core.options import Run
from landloom.regions import neighbours as module
from landloom.regions.delaunay import triangulate
from landloom.regions.neighbours import find_neighbours
from landloom.regions.outlines import patches


def pairs(found, least_facing=0):
    kept = found.facing >= least_facing
    return set(zip(found.first[kept].tolist(), found.second[kept].tolist(), strict=True))


def village(count=12):
    rng = np.random.default_rng(1)
    spots = 30 * np.mgrid[:count, :count].reshape(2, -1).T + rng.uniform(0, 10, (count**2, 2))
    return np.array([affinity.rotate(box(x, y, x + 12, y + 8), rng.uniform(0, 180)) for x, y in spots])


def test_the_triangulation_is_qhulls():
    points, origin, _ = triangulate(np.random.default_rng(0).uniform(0, 100, (2000, 2)), 10)
    assert {*map(frozenset, origin.reshape(-1, 3).tolist())} == {
        *map(frozenset, Delaunay(points).simplices.tolist())
    }


def test_neighbours_are_those_whose_voronoi_cells_meet():
    shapes = village(6)
    points, owner = shapely.get_coordinates(shapely.segmentize(shapes, 0.3), return_index=True)
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)  # GEOS stumbles on exact ties
    small = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points), ordered=True))
    cells = [shapely.union_all(small[owner == i]) & shape.buffer(50) for i, shape in enumerate(shapes)]
    border = {(i, j): (cells[i].buffer(1e-3) & cells[j].boundary).length for j in range(36) for i in range(j)}
    found = find_neighbours(shapes)
    assert {pair for pair, length in border.items() if length > 8} <= pairs(found)
    assert all(border[pair] > 0 for pair in pairs(found, least_facing=2))
    assert found.gap == pytest.approx(shapely.distance(shapes[found.first], shapes[found.second]))


def test_terraced_houses_neighbour_only_next_door():
    found = find_neighbours([box(5 * i, 0, 5 * i + 5, 12) for i in range(8)])
    assert pairs(found) == {(i, i + 1) for i in range(7)}
    assert (found.gap == 0).all() and found.facing == pytest.approx(12, abs=2.5)


def test_overlapping_repeated_and_enclosed_shapes_are_neighbours():
    hall, kiosk = box(500, 0, 900, 400), box(695, 195, 705, 205)
    found = find_neighbours(
        [box(0, 0, 10, 10), box(5, 5, 15, 15), None, hall, kiosk, box(0, 0, 10, 10)], max_gap=50
    )
    assert pairs(found) == {(0, 1), (0, 5), (1, 5), (3, 4)}
    assert (found.gap == 0).all()


def test_distance_is_bounded():
    shapes = [box(0, 0, 10, 10), box(70, 0, 80, 10)]
    assert pairs(find_neighbours(shapes, max_gap=65)) == {(0, 1)}
    assert not pairs(find_neighbours(shapes, max_gap=55))
    assert not pairs(find_neighbours([None])) and not pairs(find_neighbours(shapes[:1]))


def test_patches_and_threads_change_nothing(monkeypatch):
    shapes = village()
    whole = find_neighbours(shapes)
    monkeypatch.setattr(module, "patches", lambda xy: patches(xy, 20))
    one, two = (find_neighbours(shapes, run=Run(workers=workers)) for workers in (1, 2))
    assert pairs(one) == pairs(two) and (one.facing == two.facing).all()
    assert pairs(whole, 2) <= pairs(one) and pairs(one, 2) <= pairs(whole)
