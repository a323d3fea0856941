"""Land-use maps from ground photos, building footprints, and satellite and aerial images."""

from importlib import import_module
from typing import Any

from landloom.core.errors import InputError, LandloomError

# Loaded on first use, so that a command pays only for the packages that it needs.
_HOMES = {
    "Legend": "core.legend",
    "load_legend": "core.legend",
    "map_land_use": "api.map",
    "label_photos": "api.photos",
    "label_buildings": "api.buildings",
    "measure_buildings": "api.buildings",
    "straight_skeleton": "sources.buildings.measures",
    "centre_line": "sources.buildings.measures",
    "effective_width": "sources.buildings.measures",
    "branching_degree": "sources.buildings.measures",
    "make_blocks": "regions.blocks",
    "classify_image": "api.image",
    "image_indices": "api.image_tools",
    "image_texture": "api.image_tools",
    "register_image": "api.image_tools",
    "Raster": "io.rasters",
    "extract_builtup": "api.builtup",
    "train_builtup": "api.builtup",
    "assess": "api.accuracy",
    "sample": "api.accuracy",
    "draw_map": "api.draw",
    "fetch": "api.fetch",
    "run_demo": "api.demo",
}
__all__ = ["InputError", "LandloomError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("landloom")
    if name not in _HOMES:
        raise AttributeError(f"module 'landloom' has no attribute {name!r}")
    from landloom.api.public import tuned

    with tuned():
        return getattr(import_module(f"landloom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
