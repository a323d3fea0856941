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
    "straight_skeleton": "buildings.measures",
    "centre_line": "buildings.measures",
    "effective_width": "buildings.measures",
    "branching_degree": "buildings.measures",
    "make_blocks": "regions.blocks",
    "classify_image": "jobs.image",
    "image_indices": "jobs.image_tools",
    "image_texture": "jobs.image_tools",
    "register_image": "jobs.image_tools",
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
    if name == "__version__":
        from importlib.metadata import version

        return version("landloom")
    if name not in _HOMES:
        raise AttributeError(f"module 'landloom' has no attribute {name!r}")
    from landloom.public import tuned

    with tuned():
        return getattr(import_module(f"landloom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
