"""Sight lines against integrals that can be done by hand."""

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Proj
from scipy import stats

from landloom.sources.photos import visibility
from landloom.sources.photos.visibility import Pieces, grid_headings, sight_lines


def shares(regions, heading=np.nan, footprints=None, accuracy_m=np.nan):
    camera = pd.DataFrame({"x": [0.0], "y": 0.1, "heading": heading, "accuracy_m": accuracy_m})
    lines = sight_lines(camera, Pieces(regions), footprints and Pieces(footprints))
    return lines.set_index("region").reindex(range(len(regions)), fill_value=0)


def band(near, far):
    return shapely.box(-900, near, 900, far)


@pytest.fixture
def exact(monkeypatch):
    """Outdoor cameras with no error of position or heading."""
    monkeypatch.setattr(visibility, "OUTDOOR_ERROR_M", 0)
    monkeypatch.setattr(visibility, "HEADING_ERROR", 0)


def test_a_ray_fades_by_the_depths_that_it_crosses(exact):
    found = shares([band(15, 27), band(27, 51), band(-40, -10)], heading=0).outdoor
    arriving = np.exp(-15 / 50)
    expected = [arriving * (1 - np.exp(-1)), arriving * np.exp(-1) * (1 - np.exp(-2)), 0]
    assert found.tolist() == pytest.approx(expected)


def test_a_wall_stops_every_ray(exact):
    regions, arriving = [band(15, 27), band(27, 51)], np.exp(-15 / 50)
    assert shares(regions, 0, [band(21, 26)]).outdoor.tolist() == pytest.approx([arriving, 0])
    assert shares(regions, 0, [band(6, 10)]).outdoor.tolist() == [0, 0]


@pytest.mark.parametrize(("stated", "error"), [(np.nan, 15), (5, 15), (30, 30)])
def test_an_indoor_camera_is_where_its_error_puts_it(stated, error):
    found = shares([band(15, 900)], accuracy_m=stated).indoor[0]
    assert found == pytest.approx(stats.t(4).sf(15 / error), abs=0.02)


def test_footprints_put_an_indoor_camera_inside_and_an_outdoor_one_outside():
    house, other_side = band(-30, 0), band(9, 40)
    plain, walled = shares([house, other_side], 0), shares([house, other_side], 0, [house, other_side])
    assert plain.outdoor[0] > 0.1 and walled.outdoor[0] < 0.06 and walled.outdoor[1] > plain.outdoor[1] + 0.1
    assert plain.indoor.sum() < 0.75 and walled.indoor.sum() > 0.95


def test_with_no_heading_all_sides_are_alike():
    quarters = [shapely.box(0, 0, x, y) for x in (-900, 900) for y in (-900, 900)]
    assert shares(quarters).outdoor.tolist() == pytest.approx([0.25] * 4, abs=0.03)


def test_a_detailed_outline_is_cut_up_and_gives_the_same():
    plain = shapely.box(-40, 12, 40, 90)
    detailed = plain.segmentize(0.02)
    assert shapely.get_num_coordinates(Pieces([detailed]).shapes).max() <= visibility.MAX_VERTICES
    pd.testing.assert_frame_equal(shares([detailed], 0), shares([plain], 0))
    assert Pieces([None, detailed]).within(np.array([[0, 50], [0, 3], [0, 1]]), 10).tolist() == [1, 1, 0]


def test_headings_turn_with_the_meridians():
    crs = "+proj=laea +lon_0=-74 +lat_0=40.7"
    convergence = Proj(crs).get_factors(2.35, 48.85).meridian_convergence
    found = grid_headings([-74, 2.35, 2.35], [40.7, 48.85, 48.85], [30, 0, np.nan], crs)
    assert abs(convergence) > 45
    assert found == pytest.approx([30, -convergence % 360, np.nan], abs=0.01, nan_ok=True)
