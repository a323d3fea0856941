"""Uses from real images, with the real encoder."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from PIL import Image

from landloom import map_land_use
from landloom.encoders.encoder import Siglip
from landloom.encoders.patches import embed_parts, encode_patches
from landloom.learning.saving import load_model
from landloom.sources.aerial import uses


@pytest.fixture(scope="module")
def somerville(data, siglip):
    """The image, and the parcels round a ballfield beside a railway. Nothing was fitted on them."""
    place = data / "places/somerville_ma"
    parcels = gpd.read_file(place / "parcels.gpkg").to_crs(26986)
    field = parcels.geometry[parcels.MBL == "32-K-1"].item()
    return parcels[parcels.within(field.buffer(125))], place / "aerial_1m.tif"


def test_a_ballfield_a_railway_and_houses_are_told_apart_and_no_tile_is_encoded_twice(somerville):
    parcels, image = somerville
    labels = map_land_use(parcels, aerial=image, workers=1).table.label
    assert labels[parcels.MBL == "32-K-1"].item() == "recreation"
    assert (labels[parcels.area.between(200, 500)] == "residential").mean() > 0.85
    again = map_land_use(parcels[::-1], aerial=image, workers=2)
    assert again.table.label[::-1].equals(labels)
    assert again.summary.to_dict()["sources"]["aerial"]["tiles_encoded"] == 0


def test_a_legend_can_describe_a_class_in_words(somerville):
    parcels, image = somerville
    legend = {"classes": {"residential": {}, "recreation": {}, "zone 7": {"overhead": "a baseball diamond"}}}
    labels = map_land_use(parcels, aerial=image, legend=legend).table.label
    assert labels[parcels.MBL == "32-K-1"].item() == "zone 7"
    assert (labels == "zone 7").mean() < 0.05


def test_all_of_a_pictures_patches_give_its_ordinary_embedding(somerville):
    with rasterio.open(somerville[1]) as image:
        picture = np.asarray(Image.fromarray(image.read(window=((0, 448), (0, 448))).T).reduce(2))
    (patches,), _ = encode_patches(Siglip(), [picture])
    assert embed_parts(Siglip(), patches, np.ones((1, 196)))[0] @ Siglip().encode(picture[None])[0] > 0.999


def test_the_shipped_sentences_are_those_of_the_vocabulary():
    meta, arrays = load_model(uses.SHIPPED, "aerial")
    listed = [(use, words) for use, sentences in uses.vocabulary().items() for words in sentences]
    assert list(zip(arrays["uses"], meta["words"], strict=True)) == listed
