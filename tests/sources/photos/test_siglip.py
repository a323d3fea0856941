"""The real encoder, which is downloaded on first use, and a tiny random one against transformers."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from landloom import label_photos
from landloom.core.options import Run
from landloom.encoders.encoder import Siglip, open_encoder, unit
from landloom.learning.saving import load_model
from landloom.sources.photos import vocabulary
from landloom.sources.photos.views import View, render


@pytest.fixture
def sun(data, siglip):
    table = pd.read_csv(data / "photos/sun/labels.csv")
    return table.assign(file=[str(data / "photos/sun" / file) for file in table.file])


def test_the_towers_agree_with_transformers(tmp_path, cache, monkeypatch):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    vision, text = shape | {"image_size": 32, "patch_size": 8}, shape | {"vocab_size": 50}
    model = transformers.SiglipModel(transformers.SiglipConfig(vision_config=vision, text_config=text)).eval()
    model.save_pretrained(tmp_path / "tiny")
    pixels = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    with torch.no_grad():
        expected = model.vision_model(torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1).pooler_output
    encoder = open_encoder(tmp_path / "tiny")
    np.testing.assert_allclose(encoder.encode(pixels), unit(expected), atol=0.02)
    np.testing.assert_allclose(encoder.encode(pixels[:1]), encoder.encode(pixels)[:1], atol=1e-5)
    monkeypatch.setattr(Siglip, "precision", "fp32")  # the graph that a GPU runs
    np.testing.assert_allclose(encoder.encode(pixels), unit(expected), atol=1e-5)


def test_the_shipped_scenes_are_those_of_the_vocabulary_and_the_text_tower(siglip):
    meta, arrays = load_model(vocabulary.SHIPPED_VECTORS, "scenes")
    assert meta["captions"] == vocabulary.captions()
    fresh = Siglip().describe([meta["captions"][7]], Run())
    assert fresh[0] @ arrays["vectors"][7] > 0.999


def test_an_embedding_does_not_depend_on_its_batch(sun):
    pixels = np.stack([render(View(file), 112) for file in sun.file[:3]])
    np.testing.assert_allclose(Siglip().encode(pixels[1:2]), Siglip().encode(pixels)[1:2], atol=1e-4)


def test_scenes_are_labelled_without_examples(sun, tmp_path):
    page = Image.new("RGB", (300, 400), "white")
    ImageDraw.Draw(page).text((20, 20), "Minutes of the meeting of the board, item 4\n" * 24, "black")
    page.save(tmp_path / "page.png")
    photos = sun.groupby("land_use").head(4)
    table = label_photos(
        pd.concat([photos, pd.DataFrame({"file": [tmp_path / "page.png"]})]), legend="campus"
    ).table
    scenes, document = table[:-1], table.iloc[-1]
    assert (scenes.label == scenes.land_use).mean() > 0.8
    assert (scenes.setting == scenes.indoor_outdoor).mean() > 0.9
    assert document.relevance < 0.2 and scenes.relevance.median() > 0.8


def test_a_class_in_the_users_own_words(sun):
    legend = {
        "classes": {"cascade": {"scenes": ["water falling over rocks"]}, "cooking": {"scenes": "a kitchen"}}
    }
    photos = sun[sun.category.isin(["waterfall", "kitchen", "baseball_field"])].groupby("category").head(3)
    table = label_photos(photos, legend=legend).table.set_index("category")
    assert set(table.label["waterfall"]) == {"cascade"} and set(table.label["kitchen"]) == {"cooking"}
    relevance = table.relevance.groupby("category").median()
    assert min(relevance["waterfall"], relevance["kitchen"]) > 0.5 > 0.1 > relevance["baseball_field"]
