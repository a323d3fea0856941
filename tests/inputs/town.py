"""A town of 6 x 2 lots in three stripes, and every kind of data about it."""

from functools import cached_property
from itertools import count

import geopandas as gpd
import numpy as np
import onnx
import pandas as pd
import rasterio
import shapely
from onnx import TensorProto, helper
from PIL import Image

CLASSES = ["residential", "commercial", "forest"]
STRIPE = np.arange(12) % 6 // 2
TRUTH = [CLASSES[stripe] for stripe in STRIPE]
CODES = np.tile(np.arange(36, dtype="uint8") // 12, (12, 1))  # the stripe of each pixel of 10 m
COLOURS = [(200, 60, 40), (40, 80, 210), (40, 180, 60)]
SPECTRA = np.array([(1700, 2200), (3000, 1000), (300, 3500)])  # red and near infrared


def write_raster(path, values, names=None, tags=None, mask=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    bands, height, width = values.shape
    profile = {"driver": "GTiff", "dtype": values.dtype, **profile}
    with rasterio.open(path, "w", width=width, height=height, count=bands, **profile) as dataset:
        dataset.write(values)
        dataset.update_tags(**tags or {})
        if names:
            dataset.descriptions = names
        if mask is not None:
            dataset.write_mask(mask)
    return path


def read_raster(path):
    with rasterio.open(path) as dataset:
        return dataset.read(masked=True)


class Town:
    """Lots are 60 m square, and numbered from 101 in `lot`."""

    def __init__(self, folder, crs=32633, west=500_000, south=5_000_000):
        self.folder, self.crs, self.west, self.south = folder, crs, west, south
        self.numbers = count()
        row, column = np.divmod(np.arange(12), 6)
        x, y = west + 60 * column, south + 60 * row
        self.lots = self.layer(shapely.box(x, y, x + 60, y + 60), lot=np.arange(101, 113))
        self.zones = self.layer(self.lots.geometry, land_use=TRUTH)
        self.map = self.lots.assign(label=TRUTH)
        self.points = self.layer(shapely.points(x + 35, y + 35), land_use=TRUTH)
        self.houses = self.layer(shapely.box(x + 20, y + 20, x + 30, y + 34), lot=self.lots.lot)

    def layer(self, shapes, **columns):
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=self.crs)

    def new(self, name):
        """A path that nothing has used."""
        return self.folder / f"{next(self.numbers)}-{name}"

    def place(self, metres=10):
        return {
            "crs": self.crs,
            "transform": rasterio.Affine(metres, 0, self.west, 0, -metres, self.south + 120),
        }

    @cached_property
    def bands(self):
        noise = np.random.default_rng(0).normal(1, 0.03, (2, *CODES.shape))
        return (SPECTRA[CODES].transpose(2, 0, 1) * noise).astype("uint16")

    @cached_property
    def image(self):
        tags = {"UNITS": "reflectance"}
        values = (self.bands / 10_000).astype("float32")
        return write_raster(self.new("image.tif"), values, ["red", "nir"], tags, **self.place())

    @cached_property
    def classes(self):
        tags = {"CLASS_NAMES": '{"0": "residential", "1": "commercial", "2": "forest"}'}
        return write_raster(self.new("classes.tif"), CODES, tags=tags, nodata=255, **self.place())

    @cached_property
    def aerial(self):
        gray = np.random.default_rng(0).integers(90, 110, (120, 360), "uint8")
        return write_raster(self.new("aerial.tif"), gray, **self.place(1))

    @cached_property
    def photos(self):
        """One in the middle of each lot, in the colour of its class."""
        random = np.random.default_rng(0)
        files = [self.folder / f"café {number}.jpg" for number in range(12)]
        for file, stripe in zip(files, STRIPE, strict=True):
            colour = COLOURS[stripe] + random.normal(0, 8, (16, 16, 3))
            Image.fromarray(colour.clip(0, 255).astype("uint8")).save(file)
        return self.layer(self.points.geometry, file=[str(file) for file in files])

    @cached_property
    def taught(self):
        """The photo source's options: examples, and an encoder that sees only colour."""
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 16, 16])
        made = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        pool = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[8, 8], strides=[8, 8])
        graph = helper.make_graph([pool], "colour", [given], [made])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, encoder := self.new("colour.onnx"))
        return {"encoder": encoder, "examples": pd.DataFrame({"file": self.photos.file, "land_use": TRUTH})}

    @cached_property
    def trained(self):
        """The same, with the examples learned once."""
        from landloom import label_photos

        label_photos(self.photos, save_model=(model := self.new("photos.model")), **self.taught)
        return {"encoder": self.taught["encoder"], "model": model}
