"""The shipped encoder, scenes and constants, on a part of two real places."""

import geopandas as gpd
import pandas as pd

from landloom import map_land_use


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
