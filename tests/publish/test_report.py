import html
import re
from dataclasses import replace

import pandas as pd
import pytest

from landloom import assess
from landloom.accuracy.scores import confusion_matrix
from landloom.core.summary import Summary
from landloom.publish import folder
from landloom.publish.report.scores import class_table


def text_of(path):
    """The page's words, with a bar between a table's cells."""
    body = re.sub(r"</t[dh]>", "|", path.read_text().partition("<body>")[2])
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def test_a_map_without_known_labels_says_so_and_how_to_measure_it(town):
    text = text_of(town.folder / "report.html")
    assert "accuracy of this map is unknown" in text
    assert "landloom sample landuse.gpkg" in text
    assert "Residential|6|0|6.0|50%|4,800|77%|" in text
    assert "Public|2|1|2.0|17%|0|50%|" in text  # the known label's confidence does not count
    assert "No label|1|\N{EN DASH}|1.0|8%|" in text
    assert "Photos|6|50%|50%|10| Zoning|1|8%|8%|0|" in text
    assert "Photos with no position: 2 a.jpg" in text
    assert "Read b.csv and https://example.org/c.tif." in text
    assert not re.search("someone|Secret", text)
    assert "Zoning: how its values were read CommercialB-2No classR-1" in text
    assert "least sure of Public (50%). Labels under 50% sure cover 8% of the area" in text
    assert "As mapped: Residential 6.0 ha (50%), Commercial 2.0 ha (17%)" in text
    assert "lots.gpkg (regions); data given from Python (zoning)." in text
    assert all(part in text for part in ("Photos were labelled.", "Parcels © the city", "(CC BY 4.0): Ada"))


def test_cross_validation_is_reported_beside_its_baseline(town, tmp_path):
    figures = confusion_matrix(["public"] * 3 + ["residential"], ["public"] + ["residential"] * 3).figures()
    figures |= {"n": 4, "folds": 2, "area_weighted_accuracy": 0.7, "area_weighted_accuracy_ci95": 0.031}
    figures |= {"baseline": {"overall_accuracy": 0.75}, "without": {"photos": {"overall_accuracy": 0.3}}}
    replace(town, summary=Summary(figures={"cross_validation": figures})).publish(tmp_path)
    text = text_of(tmp_path / "report.html")
    assert "50% of the predicted regions are right, and 70% ± 3 of their area." in text
    assert "commonest class would get 75% right" in text
    assert "right only this often: Public (33%)" in text
    assert "finds only this much: Residential (33%)" in text
    assert "are right.|50%|75%|" in text
    assert "labelled right.|70% ± 3|" in text
    sheet = "on 4 known labels: 50% by count, 70% ± 3 by area (the commonest class everywhere: 75%)."
    assert sheet in (tmp_path / "map.html").read_text()
    assert "Public|1|0|1| Residential|2|1|3| Total|3|1|4|" in text
    assert "Photos|+20.0 points|" in text


def test_an_assessment_has_a_report_of_its_own(tmp_path):
    rows = pd.DataFrame({"label": ["<i>", "<i>", "gym"], "truth": ["<i>", "gym", "pool"]})
    assess(rows, output=tmp_path / "a.html", column="truth")
    text = text_of(tmp_path / "a.html")
    assert "33% of the map's predictions that were checked are right" in text
    assert "<i>|1|50%|100%|0.67|" in text


def test_no_interval_runs_past_its_limits():
    entry = {"precision": 0.97, "precision_ci95": 0.1, "recall": 0.04, "recall_ci95": 0.06}
    table = class_table(
        {"assessed_ha": 6, "classes": {"a": entry | {"area_ha": 2, "area_ha_ci95": 5}}}, {}, {}
    )
    assert table.rows == [["a", "97% (87 to 100)", "4% (0 to 10)", "2.0 (0.0 to 6.0)"]]


def test_a_failure_half_way_leaves_the_earlier_files_as_they_were(town, tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir()
    (out / "map.png").write_text("earlier")
    monkeypatch.setattr(folder, "render_report", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        town.publish(out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {"map.png": "earlier"}
