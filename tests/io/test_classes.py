"""Class names, wherever each format keeps them."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from affine import Affine

from landloom import InputError
from landloom.io.classes import RasterClass, read_classes
from landloom.io.rasters import open_raster

NAMES = {1: "Forêt", 2: "open water"}


def save(path, driver="GTiff", **tags):
    place = {"crs": 32633, "transform": Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(path, "w", driver, 2, 1, 1, dtype="uint8", **place) as dataset:
        dataset.write(np.array([[[1, 2]]], "uint8"))
        dataset.update_tags(1, **tags)
    return path


def with_table(path, columns, rows):
    """`columns` are a name, a type and a usage, as GDAL numbers them."""
    fields = "".join(
        f"<FieldDefn><Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage></FieldDefn>"
        for name, kind, usage in columns
    )
    body = "".join(
        f'<Row index="{n}">{"".join(f"<F>{cell}</F>" for cell in row)}</Row>' for n, row in enumerate(rows)
    )
    table = f"<GDALRasterAttributeTable>{fields}{body}</GDALRasterAttributeTable>"
    text = f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    path.with_name(path.name + ".aux.xml").write_text(text, "utf-8")
    return path


def names(path):
    return {code: entry.name for code, entry in read_classes(open_raster(path)).items()}


def test_an_attribute_table_gives_names_and_colours(tmp_path):
    columns = [("Code", 0, 5), ("Source", 2, 0), ("Klasse", 2, 2), ("R", 0, 6), ("G", 0, 7), ("B", 0, 8)]
    path = with_table(save(tmp_path / "a.tif"), columns, [(311, "survey", "wood", 16, 128, 32)])
    assert read_classes(open_raster(path)) == {311: RasterClass("wood", "#108020")}


def test_a_table_with_no_roles_and_no_values_is_read_by_row_as_erdas_writes_it(tmp_path):
    columns = [("Histogram", 1, 1), ("NLCD Land Cover Class", 2, 0)]
    assert names(with_table(save(tmp_path / "a.tif"), columns, [(0, ""), *NAMES.items()])) == NAMES


def test_ranges_and_histograms_name_no_classes(tmp_path):
    path = save(tmp_path / "a.tif")
    assert not names(with_table(path, [("Min", 1, 3), ("Max", 1, 4), ("Class", 2, 2)], [(0, 9.5, "low")]))
    assert not names(with_table(path, [("Value", 0, 5), ("Count", 0, 1)], [(1, 1), (2, 1)]))


def test_the_table_of_arcgis(tmp_path):
    (tmp_path / "!GIS").mkdir()
    table = pd.DataFrame({"VALUE": list(NAMES), "COUNT": 1.0, "CLASS_NAME": list(NAMES.values())})
    pyogrio.write_dataframe(table, tmp_path / "a.tif.vat.dbf", driver="ESRI Shapefile")
    for file in tmp_path.glob("a.*"):
        file.rename(tmp_path / "!GIS" / file.name)
    assert names(save(tmp_path / "!GIS/a.tif")) == NAMES


def test_envi_class_names_and_cf_flags(tmp_path):
    path = save(tmp_path / "a.dat", "ENVI")
    with (tmp_path / "a.hdr").open("a") as header:
        header.write("classes = 3\nclass names = {none, wood, lake}\n")
    assert names(path) == {0: "none", 1: "wood", 2: "lake"}
    assert names(save(tmp_path / "b.tif", flag_values="{1,2}", flag_meanings="a b")) == {1: "a", 2: "b"}


def test_a_side_file_cut_short_is_named(tmp_path):
    path = save(tmp_path / "a.tif")
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset><PAMRas")
    with pytest.raises(InputError, match=r"aux\.xml is cut short"):
        names(path)


def test_an_unnamed_255_among_named_classes_is_fill(tmp_path):
    assert open_raster(save(tmp_path / "a.tif", flag_values="1 2", flag_meanings="a b")).nodata == (255,)
    assert open_raster(save(tmp_path / "b.tif", flag_values="1 255", flag_meanings="a b")).nodata == (None,)
    assert open_raster(save(tmp_path / "c.tif")).nodata == (None,)
