import shutil
from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from landloom import InputError, embed_photos, label_photos
from landloom.sources.photos import probe
from landloom.sources.photos.options import PhotoOptions


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_examples_teach_and_the_model_can_be_saved(tmp_path, shoot, encoder, examples, method):
    photos = pd.concat([shoot("pond", 3), shoot("brick", 2)])
    first = label_photos(
        photos, examples=examples, encoder=encoder, method=method, save_model=tmp_path / "m"
    ).table
    assert first.label.tolist() == photos.land_use.tolist()
    np.testing.assert_allclose(first.filter(like="p_").sum(axis=1), 1)
    pd.testing.assert_frame_equal(label_photos(photos, model=tmp_path / "m", encoder=encoder).table, first)
    with pytest.raises(InputError, match="another encoder"):
        label_photos(photos, model=tmp_path / "m")


def test_one_folder_for_each_class_and_the_command(cli, tmp_path, shoot, encoder, examples):
    for file, kind in zip(examples.file, examples.land_use, strict=True):
        (tmp_path / "by class" / kind).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "by class" / kind)
    shoot("lawn", label="=mine").to_csv(tmp_path / "photos.csv", index=False)
    command = ["photos", "label", tmp_path / "photos.csv", "-o", tmp_path / "out.csv", "--encoder", encoder]
    summary = cli(*command, "--examples", tmp_path / "by class", "--json").json
    assert "Thin classes" in " ".join(summary["notes"])
    assert pd.read_csv(tmp_path / "out.csv")[["label", "label_input"]].to_numpy().tolist() == [
        ["lawn", "'=mine"]
    ]
    assert "--overwrite" in cli(*command).err


def test_unreadable_photos_keep_their_rows_and_are_listed(tmp_path, shoot, encoder, examples):
    photos = shoot("lawn", 4)
    missing, cut, text = (Path(file) for file in photos.file[:3])
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-150])
    text.write_text("<html>")
    result = label_photos(photos, examples=examples, encoder=encoder)
    assert result.table.label.fillna("").tolist() == ["", "", "", "lawn"]
    assert result.summary.skipped == {
        "photos whose file is missing": [str(missing)],
        "photos that are truncated or damaged": [str(cut)],
        "files that are not photos": [str(text)],
    }


def test_nothing_is_encoded_twice(tmp_path, shoot, encoder, examples):
    photos = shoot("lawn", 2)
    first = label_photos(photos, examples=examples, encoder=encoder)
    renamed = photos.assign(file=[shutil.copy(file, f"{file}.jpeg") for file in photos.file])
    again = label_photos(pd.concat([renamed, shoot("pond")]), examples=examples, encoder=encoder)
    assert (first.summary.figures["views_encoded"], again.summary.figures["views_encoded"]) == (26, 1)


def test_examples_of_other_classes_teach_what_is_irrelevant(shoot, encoder, examples):
    photos, legend = (
        pd.concat([shoot("lawn"), shoot("other")]),
        {"classes": {"brick": {}, "lawn": {}, "pond": {}}},
    )
    result = label_photos(
        photos, examples=pd.concat([examples, shoot("other", 8)]), legend=legend, encoder=encoder
    )
    assert (result.table.relevance > 0.5).tolist() == [True, False]
    assert "other" in result.summary.notes[0]


def test_a_thin_class_grows_from_the_pool_photos_that_fit(shoot, encoder, examples):
    pool = pd.concat([shoot("lawn", 5).assign(land_use="pond"), shoot("pond", 6), shoot("brick", 30)])
    figures = label_photos(
        shoot("pond"), examples=examples, pool=pool, grow_to=18, encoder=encoder
    ).summary.figures
    assert figures["examples_from_the_pool"] == 6 + 10


def test_the_hierarchy_lets_one_look_mean_two_things():
    random = np.random.default_rng(0)
    look, indoor = random.integers(2, size=(2, 200))
    photos = np.eye(8)[look] + random.normal(0, 0.05, (200, 8))
    photos /= np.linalg.norm(photos, axis=1, keepdims=True)
    scores = [
        (probe.fit_probe(photos, setting, np.zeros((200, 2)), look ^ indoor, np.arange(200), 0)[1].argmax(1))
        for setting in (indoor, 0 * indoor)
    ]
    assert (scores[0] == look ^ indoor).mean() > 0.95 > 0.7 > (scores[1] == look ^ indoor).mean()


def test_a_rare_class_is_not_swamped(monkeypatch):
    monkeypatch.setattr(probe, "MAX_ANCHORS", 100)
    random = np.random.default_rng(0)

    def draw(labels):
        photos = np.eye(8)[labels] + 2 + random.normal(0, 0.4, (len(labels), 8))
        return photos / np.linalg.norm(photos, axis=1, keepdims=True)

    labels, fresh = np.repeat([0, 1], [5000, 50]), np.repeat([0, 1], 500)
    fitted, _ = probe.fit_probe(draw(labels), 0 * labels, np.zeros((5050, 2)), labels, np.arange(5050), 0)
    right = fitted.logits(draw(fresh), 0 * fresh, np.zeros((1000, 2))).argmax(axis=1) == fresh
    assert min(right[:500].mean(), right[500:].mean()) > 0.85


def test_with_no_network_one_message_says_what_to_download(cli, tmp_path, shoot, cache, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    outcome = cli("photos", "label", shoot("lawn").file[0], "-o", tmp_path / "out.csv")
    assert outcome.status == 2 and outcome.err.count("\n") == 1
    assert "model.safetensors and put it in" in outcome.err and str(cache) in outcome.err


def test_a_geotagged_folder_gives_points(tmp_path, shoot, encoder, examples):
    (tmp_path / "trip").mkdir()
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {2: (51, 30, 0), 4: (15, 0, 0)}
    for name, tags in {"a.jpg": exif, "b.jpg": b""}.items():
        with Image.open(shoot("lawn").file[0]) as photo:
            photo.save(tmp_path / "trip" / name, exif=tags)
    label_photos(tmp_path / "trip", tmp_path / "out.gpkg", examples=examples, encoder=encoder)
    written = gpd.read_file(tmp_path / "out.gpkg", layer="photos")
    assert written.geometry.to_wkt().fillna("").tolist() == ["POINT (15 51.5)", ""]
    assert written.label.tolist() == ["lawn", "lawn"]


def test_a_year_or_a_month_is_taken_whole():
    options = PhotoOptions(path="photos", since=2020, until="2024-02")
    assert (options.since, options.until) == (date(2020, 1, 1), date(2024, 2, 29))
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        label_photos("photos", until="last May")


def test_embeddings_keep_the_rows_and_bring_like_photos_together(shoot, encoder):
    photos = pd.concat([shoot("lawn", 2), shoot("pond"), shoot("pond").assign(file="gone.jpg")])
    found = embed_photos(photos, encoder=encoder)
    similarity = found.vectors @ found.vectors[0]
    assert similarity[0] == pytest.approx(1) and similarity[1] > 0.9 > similarity[2]
    assert np.isnan(found.vectors[3]).all() and "photos whose file is missing" in found.summary.skipped
    assert found.table.file.tolist() == photos.file.tolist()
