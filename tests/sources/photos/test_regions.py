import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, map_land_use
from landloom.core.crs import to_metric
from landloom.core.evidence import Study
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.sources.photos.bursts import find_bursts
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.source import PhotoSource


def lots(*corners, side=40):
    boxes = [shapely.box(x, y, x + side, y + side) for x, y in corners]
    return gpd.GeoDataFrame(geometry=gpd.GeoSeries(boxes, crs=32633).translate(500_000, 4_500_000))


@pytest.fixture
def mapped(encoder, examples):
    def run(regions, *photos, **options):
        source = {"path": pd.concat(photos), "examples": examples, "encoder": encoder}
        return map_land_use(regions, photos=source, **options)

    return run


def labels(result):
    return result.table.label.fillna("").tolist()


def figures(result):
    return result.summary.figures["sources"]["photos"]


def test_a_street_photo_labels_what_it_faces_and_not_what_is_behind_that(shoot, mapped):
    street = lots((0, 10), (0, -50), (0, 50), (900, 0))
    north, south = shoot("brick", 2, at=(20, 0), heading=0), shoot("pond", 2, at=(20, 0), heading=180)
    assert labels(mapped(street, north, south)) == ["brick", "pond", "", ""]


def test_a_burst_is_one_witness_but_the_paper_counts_every_photo(shoot, mapped):
    burst = shoot("pond", 9, at=(20, 20), owner="ann", taken="2020-05-01 12:00")
    others = shoot("lawn", 3, at=(20, 20), taken="2020-05-01 12:00")
    assert labels(mapped(lots((0, 0)), burst, others)) == ["lawn"]
    paper = mapped(lots((0, 0), (45, 0)), burst, others, method="paper")
    assert labels(paper) == ["pond", ""]
    assert paper.table.confidence[0] == pytest.approx(9 / 12, abs=1e-3)


def test_a_drive_along_a_street_does_not_chain_into_one_burst():
    time = pd.Timestamp("2020-05-01 12:00") + pd.to_timedelta(np.arange(100), "s")
    drive = pd.DataFrame({"x": np.arange(100) * 4.0, "y": 0.0, "heading": 90.0, "owner": "ann", "time": time})
    assert find_bursts(drive).tolist() == (np.arange(100) // 4).tolist()


def test_a_busy_neighbour_explains_away_the_photos_that_drift_over(shoot, mapped):
    spots = np.random.default_rng(1).uniform(0, 40, (40, 2))
    busy = [shoot("pond", at=spot) for spot in spots]
    result = mapped(
        lots((0, 0), (40, 0)), *busy, shoot("pond", 4, at=(44, 20)), shoot("lawn", 2, at=(65, 20))
    )
    assert labels(result) == ["pond", "lawn"]


def test_far_photos_and_those_of_a_settled_region_are_never_encoded(shoot, mapped, examples):
    far = shoot("pond", 5, at=(400, 20)).assign(file="never opened.jpg")
    result = mapped(lots((0, 0)), shoot("lawn", 80, at=(20, 20)), far)
    assert labels(result) == ["lawn"]
    assert figures(result)["views_encoded"] - len(examples) <= 10
    assert not result.summary.skipped


def test_flats_on_one_lot_share_its_photos(shoot, mapped):
    assert labels(mapped(lots((0, 0), (0, 0)), shoot("lawn", 3, at=(20, 20)))) == ["lawn", "lawn"]


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_known_regions_teach_the_rest(shoot, encoder, method):
    truth = ["brick", "lawn", "pond"] * 6
    regions = lots(*((200 * i, 0) for i in range(18))).assign(use=[*truth[:15], None, None, None])
    photos = pd.concat(shoot(kind, 4, at=(200 * i + 20, 20)) for i, kind in enumerate(truth))
    result = map_land_use(regions, photos={"path": photos, "encoder": encoder}, known="use", method=method)
    assert labels(result) == truth
    assert result.table.decided_by.tolist() == ["known"] * 15 + ["photos"] * 3


def test_known_labels_do_not_leak_into_their_own_score(shoot, encoder, tmp_path):
    """Each region's photos are copies of one picture, and the labels are random."""
    random = np.random.default_rng(0)
    regions = lots(*((200 * i, 0) for i in range(60))).assign(use=random.choice(["a", "b"], 60))
    photos = [shoot("lawn", at=(200 * i + 20, 20)) for i in range(60)]
    photos = pd.concat(photo.assign(owner=owner) for photo in photos for owner in "xyz")
    result = map_land_use(regions, photos={"path": photos, "encoder": encoder}, known="use")
    assert result.summary.figures["cross_validation"]["overall_accuracy"] < 0.7


def test_swapped_coordinates_are_named(shoot, mapped):
    with pytest.raises(InputError, match="Swapping longitude and latitude"):
        mapped(lots((0, 0)), shoot("lawn").rename(columns={"lon": "lat", "lat": "lon"}))


def test_copies_of_one_photo_count_once_wherever_they_are_placed(shoot, mapped, tmp_path):
    one, others = shoot("pond", at=(20, 20)), shoot("lawn", 3, at=(20, 20))
    copies = shoot("pond", 12, at=(12, 20))
    for file in copies.file:
        shutil.copy(one.file[0], file)
    once, often = (
        mapped(lots((0, 0)), *photos).table for photos in ([one, others], [copies, others, one, one])
    )
    assert often.label.tolist() == ["lawn"]
    assert often.confidence[0] == pytest.approx(once.confidence[0], abs=0.02)


def test_every_region_with_evidence_lists_its_photos(shoot, encoder, examples):
    regions = lots((0, 0), (0, 0), (500, 0)).geometry
    study = Study(
        to_metric(regions),
        Legend.from_names(["brick", "lawn", "pond"]),
        pd.Series([None] * 3),
        np.full(3, -1),
        Run(workers=1),
    )
    photo = shoot("lawn", at=(20, -10), heading=0, licence="CC0")
    details = (
        PhotoSource(PhotoOptions(path=photo, examples=examples, encoder=encoder), study).evidence().details
    )
    assert details.region.tolist() == [0, 1]
    columns = ["file", "lon", "lat", "heading", "licence"]
    assert details[columns].iloc[1].tolist() == photo[columns].iloc[0].tolist()
