"""Stage the further inputs of a map around some parcels. They are for timing, and say nothing true."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import rasterio
import shapely

CATEGORIES = {
    "food_and_drink": ("restaurant", "cafe", "bakery", "bar"),
    "shopping": ("store", "supermarket", "pharmacy"),
    "health_care": ("clinic", "hospital", "dentist"),
    "education": ("school", "college"),
    "services_and_business": ("office", "bank", "warehouse", "service"),
}
VARIETIES = 125  # of each, which makes 2,000 categories, about as many as Overture has


def overture_places(parcels, count: int, path: Path) -> Path:
    """Places near the parcels, with the columns and structs that Overture publishes."""
    random = np.random.default_rng(0)
    centres = parcels.centroid.to_crs(4326).get_coordinates().to_numpy()
    xy = centres[np.sort(random.integers(len(centres), size=count))] + random.normal(0, 1e-4, (count, 2))
    kinds = [
        (top, basic, f"type_{n}_{basic}")
        for n in range(VARIETIES)
        for top in CATEGORIES
        for basic in CATEGORIES[top]
    ]
    hierarchy = pa.array(kinds).take((random.zipf(1.2, count) - 1) % len(kinds))
    primary = pc.list_element(hierarchy, 2)
    keys = pa.array([random.bytes(18).hex() for _ in range(count)])
    short = pc.utf8_slice_codeunits(keys, 0, 12)

    def text(prefix: str) -> pa.Array:
        return pc.binary_join_element_wise(prefix, short, "")

    def record(**members: object) -> pa.Array:
        arrays = (one if isinstance(one, pa.Array) else pa.repeat(one, count) for one in members.values())
        return pa.StructArray.from_arrays(list(arrays), list(members))

    def listed(items: pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32), items)

    rule = pa.struct(dict.fromkeys(("variant", "language", "value", "side"), pa.string()))
    names = record(
        primary=text("The place "),
        common=pa.nulls(count, pa.map_(pa.string(), pa.string())),
        rules=pa.nulls(count, pa.list_(rule)),
    )
    x, y = (pa.array(axis, pa.float64()).cast(pa.float32()) for axis in xy.T)
    confidence, time = pa.array(random.random(count)), "2026-01-01T00:00:00.000Z"
    source = record(
        property="",
        dataset="meta",
        license="CDLA-Permissive-2.0",
        record_id=short,
        update_time=time,
        confidence=confidence,
    )
    address = record(
        freeform=text("1 Street "), locality="Cambridge", postcode="02139", region="MA", country="US"
    )
    columns = {
        "id": keys,
        "geometry": pa.array(shapely.to_wkb(shapely.points(xy))),
        "bbox": record(xmin=x, xmax=x, ymin=y, ymax=y),
        "version": pa.repeat(pa.scalar(1, pa.int32()), count),
        "sources": listed(source),
        "names": names,
        "categories": record(primary=primary, alternate=hierarchy),
        "basic_category": pc.list_element(hierarchy, 1),
        "taxonomy": record(primary=primary, hierarchy=hierarchy, alternates=listed(primary)),
        "confidence": confidence,
        **{
            name: listed(text(f"https://{name}.example/"))
            for name in ("websites", "socials", "emails", "phones")
        },
        "brand": record(wikidata=pa.nulls(count, pa.string()), names=names),
        "addresses": listed(address),
        "operating_status": pa.repeat("open", count),
    }
    shapes = {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}}
    geo = json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": shapes})
    pq.write_table(pa.table(columns, metadata={"geo": geo}), path, compression="zstd", row_group_size=20_000)
    return path


def overture_buildings(footprints, path: Path) -> Path:
    """Footprints with Overture's columns. One in three has a class, floors and a height."""
    rows = footprints[["geometry"]].to_crs(4326)
    known = pd.Series(np.arange(len(rows)) % 3 == 0, rows.index)
    stated = {"subtype": "residential", "class": "house", "num_floors": 2, "height": 7.5}
    rows = rows.assign(
        id=[f"{number:032x}" for number in range(len(rows))],
        version=1,
        sources=[[{"dataset": "OpenStreetMap", "license": "ODbL-1.0"}]] * len(rows),
        **{name: known.map({True: value}) for name, value in stated.items()},
    )
    rows.to_parquet(path, write_covering_bbox=True, compression="zstd", row_group_size=20_000)
    return path


def assessors_table(parcels, path: Path) -> Path:
    """Eight columns of numbers by `parcel_id`, in another order, as a European spreadsheet saves them."""
    numbers = np.random.default_rng(0).lognormal(size=(len(parcels), 8)) * parcels.area.to_numpy()[:, None]
    table = pd.DataFrame(numbers.round(2), parcels["parcel_id"], [f"measure_{n}" for n in range(8)])
    table.sample(frac=1, random_state=0).to_csv(path, sep=";", decimal=",")
    return path


def image_under(parcels, image: Path, path: Path, pixel_m: float = 4) -> Path:
    """An image repeated over all the parcels, with no overviews."""
    west, south, east, north = parcels.total_bounds
    height, width = int((north - south) / pixel_m), int((east - west) / pixel_m)
    with rasterio.open(image) as source:
        tile = source.read()
    pixels = np.tile(tile, (height // tile.shape[1] + 1, width // tile.shape[2] + 1))[:, :height, :width]
    place = {"crs": parcels.crs, "transform": rasterio.Affine(pixel_m, 0, west, 0, -pixel_m, north)}
    with rasterio.open(
        path, "w", "GTiff", width, height, len(tile), dtype=tile.dtype, tiled=True, **place
    ) as out:
        out.write(pixels)
    return path


def postgis_table(parcels, address: str, name: str) -> str:
    """Copy parcels into a database, and give the table's address."""
    import psycopg

    shapes = shapely.set_srid(parcels.geometry.to_numpy(), parcels.crs.to_epsg())
    rows = zip(
        parcels["parcel_id"],
        parcels["land_use"].fillna(""),
        shapely.to_wkb(shapes, hex=True, include_srid=True),
        strict=True,
    )
    with psycopg.connect(address) as link:
        link.execute(f"CREATE TABLE {name} (parcel_id integer PRIMARY KEY, land_use text, geom geometry)")
        with link.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    return f"{address}?layer={name}"
