"""The shipped encoder, scenes and constants, on real photos."""

import geopandas as gpd
import numpy as np
import pandas as pd
from PIL import Image
from shapely import box

from landloom import map_land_use
from landloom.sources.photos.embedding import Embedder


def in_folder(photos, folder):
    return photos.assign(file=[str(folder / file) for file in photos.file])


def test_raleighs_houses_are_told_from_its_campus(data, siglip):
    folder = data / "places/raleigh_uses"
    regions = gpd.read_file(folder / "regions.gpkg").query("land_use != 'commercial'")
    regions = regions.groupby("land_use").sample(8, random_state=0)
    photos = pd.read_csv(folder / "photos.csv").merge(pd.read_csv(folder / "labels.csv"))
    photos = photos[photos.region_id.isin(regions.region_id)].groupby("region_id").head(2)
    table = map_land_use(regions, photos=in_folder(photos, folder)).table
    assert (table.label == table.land_use).mean() >= 0.75


def test_barcelonas_shops_under_flats_leave_the_buildings_residential(data, siglip):
    folder = data / "places/barcelona_es"
    buildings = gpd.read_parquet(folder / "buildings.parquet")
    photos = in_folder(pd.read_csv(folder / "photos.csv")[208:236], folder)
    cameras = gpd.GeoSeries.from_xy(photos.lon, photos.lat, crs=4326).to_crs(buildings.crs).union_all()
    table = map_land_use(buildings[buildings.dwithin(cameras, 60)], photos=photos).table
    labels = table.label[table.land_use == "residential"].dropna()
    assert len(labels) >= 10 and (labels == "residential").mean() > 0.8


def test_a_photo_saved_again_at_other_sizes_counts_once(data, siglip, tmp_path):
    table = pd.read_csv(data / "photos/sun/labels.csv")
    homes, water = (
        in_folder(table[table.land_use == use], data / "photos/sun").file.tolist()
        for use in ("residence", "water")
    )
    copies = [tmp_path / f"{side}.jpg" for side in range(200, 260, 8)]
    with Image.open(water[0]) as photo:
        for copy in copies:
            photo.resize((int(copy.stem),) * 2).save(copy, quality=85)
    files = [*homes[:3], *copies]
    photos = pd.DataFrame({"file": files, "lon": 15.0, "lat": 45.0, "owner": range(len(files))})
    lot = gpd.GeoDataFrame(geometry=[box(14.999, 44.999, 15.001, 45.001)], crs=4326)
    assert map_land_use(lot, photos=photos).table.label.tolist() == ["residential"]


def test_the_full_size_is_spent_on_regions_that_are_unclear(data, siglip, monkeypatch):
    folder = data / "places/raleigh_uses"
    regions = gpd.read_file(folder / "regions.gpkg").groupby("land_use").sample(6, random_state=0)
    photos = pd.read_csv(folder / "photos.csv").merge(pd.read_csv(folder / "labels.csv"))
    photos = in_folder(photos[photos.region_id.isin(regions.region_id)].groupby("region_id").head(1), folder)
    enlarged, embed = [], Embedder.embed_full_size

    def spy(self, views, sizes):
        enlarged.extend(view.path for view in views)
        return embed(self, views, sizes)

    monkeypatch.setattr(Embedder, "embed_full_size", spy)
    small = map_land_use(regions, photos={"path": photos, "detail": "low"}).table
    assert not enlarged
    map_land_use(regions, photos=photos)
    confidence = photos.merge(small, on="region_id").set_index("file").confidence
    assert set(confidence.index[confidence < 0.4]) <= set(enlarged)
    assert enlarged and (confidence[enlarged] < 0.6).all() and (confidence > 0.6).sum() >= 5

    alone = set(enlarged)
    enlarged.clear()
    footprints = regions[["geometry"]].set_geometry(regions.centroid.to_crs(32617).buffer(5))
    map_land_use(regions, photos=photos, buildings=footprints)
    assert alone < set(enlarged) < set(photos.file)

    beside_footprints = set(enlarged)
    enlarged.clear()
    map_land_use(regions, photos=photos, known="land_use")
    assert beside_footprints < set(enlarged)


def test_a_doubtful_photo_between_two_lots_is_looked_at_closely_before_they_go_unlabelled(siglip, tmp_path):
    picture = np.full((224, 300, 3), (130.0, 180, 235))
    picture[90:] = np.array([70, 130, 40]) + np.random.default_rng(0).normal(0, 18, (134, 300, 1))
    Image.fromarray(picture.clip(0, 255).astype("uint8")).save(tmp_path / "lawn.jpg")
    photos = pd.DataFrame({"file": [tmp_path / "lawn.jpg"], "lon": 15.0, "lat": 0.0001})
    lots = [box(499_950, -20, 499_992, 40), box(500_008, -20, 500_050, 40)]
    table = map_land_use(gpd.GeoDataFrame(geometry=lots, crs=32633), photos=photos).table
    assert table.label.tolist() == ["recreation", "recreation"]
