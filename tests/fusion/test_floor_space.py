from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from landloom.core.evidence import FloorSpace


def test_a_shop_front_moves_the_ground_floor_to_commerce_once(said, fused):
    by_class = pd.DataFrame({"residential": [500, 400, 500, 0], "commercial": [0, 100, 0, 0]}, dtype=float)
    space = FloorSpace(by_class, np.zeros(4), np.array([100.0, 100, 100, 0]))
    homes = replace(said("buildings", {"residential": [1] * 4, "commercial": [0] * 4}), floor_space=space)
    photos = said("photos", {"residential": [1] * 4}, 0, {"shop_front": [0.5, 1, np.nan, 1]})
    columns, _ = fused(homes, photos)
    assert columns.floor_area_m2.tolist() == [500, 500, 500, 0]
    assert columns.share_commercial.tolist() == pytest.approx([0.1, 0.2, 0, np.nan], nan_ok=True)


def test_floor_of_undecided_use_follows_the_regions_known_label(said, fused):
    space = FloorSpace(pd.DataFrame({"residential": [25.0], "public": [0.0]}), np.array([75.0]), np.ones(1))
    homes = replace(said("buildings", {"residential": [1], "public": [0]}), floor_space=space)
    columns, _ = fused(homes, known=["public"])
    assert (columns.share_residential[0], columns.share_public[0]) == pytest.approx((0.25, 0.75))
