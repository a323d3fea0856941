"""Land-use maps from ground photos, building footprints, and satellite and aerial images."""

from importlib import import_module
from typing import Any

from landloom.errors import InputError, LandloomError

# Loaded on first use, so that a command pays only for the packages that it needs.
_HOMES = {
    "Legend": "legend",
    "load_legend": "legend",
    "map_land_use": "mapping",
    "label_photos": "jobs.photos",
    "label_buildings": "jobs.buildings",
    "measure_buildings": "jobs.buildings",
    "classify_image": "jobs.image",
    "image_indices": "jobs.image",
    "image_texture": "jobs.image",
    "register_image": "jobs.image",
    "Raster": "files.rasters",
    "extract_builtup": "jobs.builtup",
    "train_builtup": "jobs.builtup",
    "assess": "jobs.accuracy",
    "sample": "jobs.accuracy",
    "draw_map": "jobs.draw",
    "fetch": "jobs.fetch",
    "run_demo": "jobs.demo",
}
__all__ = ["InputError", "LandloomError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'landloom' has no attribute {name!r}")
    return getattr(import_module(f"landloom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
