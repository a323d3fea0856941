"""The services by name. Another service is one module, and one line here."""

import re
from pkgutil import resolve_name
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.core.options import from_pairs
from landloom.services.client import Session
from landloom.services.options import FetchOptions

# Imported on use, since imagery needs rasterio.
SOURCES = {
    "osm": "overpass:Overpass",
    "overture": "overture:Overture",
    "commons": "commons:Commons",
    "panoramax": "panoramax:Panoramax",
    "flickr": "flickr:Flickr",
    "mapillary": "mapillary:Mapillary",
    "sentinel-2": "imagery:Sentinel2",
    "landsat": "imagery:Landsat",
    "dem": "imagery:Elevation",
    "naip": "naip:Naip",
}
FROM_STAC = ("sentinel-2", "landsat", "dem", "naip")
_ALIASES = {"overpass": "osm", "openstreetmap": "osm", "wikimedia": "commons", "sentinel2": "sentinel-2"}


def service_urls(options: FetchOptions) -> dict[str, str]:
    """The user's own instances, by service."""
    known = [*SOURCES, "nominatim", "stac"]
    urls = {
        _spelt(name, known, "--service-url"): url for name, url in from_pairs(options.service_url).items()
    }
    return {name: urls["stac"] for name in FROM_STAC if "stac" in urls} | urls


def open_services(options: FetchOptions, session: Session) -> dict[str, Any]:
    """The services to fetch from, by name. `all` is every one that needs no key or has one."""
    names = {
        _spelt(name, [*SOURCES, "all"], "--from") for given in options.sources for name in given.split(",")
    }
    services = {}
    for name, home in SOURCES.items():
        if name in names or "all" in names:
            kind = resolve_name(f"landloom.services.{home}")
            if name in names or not kind.key_variables or kind.key_variable():
                services[name] = kind(session, service_urls(options).get(name))
    if not services:
        raise InputError(f"Say what to fetch with --from: {listed(SOURCES)}.")
    return services


def _spelt(name: str, known: list[str], flag: str) -> str:
    name = name.strip().lower()
    if _ALIASES.get(name, name) not in known:
        # Anything but a plain word may be part of an address, with its password.
        shown = repr(name) if re.fullmatch(r"[\w -]{0,30}", name) else "of that name"
        raise InputError(f"{flag} knows no service {shown}. There are {listed(known)}.")
    return _ALIASES.get(name, name)
