"""Nominatim: from a place's name to its outline."""

import json
from typing import Any

import shapely

from landloom.core.errors import InputError, listed
from landloom.core.summary import Summary
from landloom.services.area import Area, Box, unwrapped
from landloom.services.client import printable
from landloom.services.pace import Limits
from landloom.services.service import Service

AROUND_POINT_M = 1000


class Nominatim(Service):
    """OpenStreetMap's geocoder, whose policy allows one request a second."""

    name, title = "nominatim", "Nominatim"
    home, path = "https://nominatim.openstreetmap.org", "search"
    limits = Limits(calls=1, timeout_s=15)

    def find(self, query: str, match: int, summary: Summary) -> Area:
        """Take the `match`-th place of that name, and name the others."""
        params = {
            "q": query,
            "format": "jsonv2",
            "polygon_geojson": 1,
            "polygon_threshold": 0.00002,
            "limit": 10,
        }
        # Choosing inside `ask` keeps a reply that is of no use from being stored.
        return self.client.ask(
            self.url, lambda body: self._choose(_places(body), query, match, summary), params=params
        )

    def _choose(self, places: list[tuple[str, Any, Box]], query: str, match: int, summary: Summary) -> Area:
        if not places:
            raise InputError(
                f"No place called {query!r} was found. Check the spelling, add its town or country, or give "
                "a box as WEST,SOUTH,EAST,NORTH."
            )
        if match > len(places):
            raise InputError(f"There is no --match {match}: {query!r} has {len(places)}.")
        name, outline, box = places[match - 1]
        if others := [f"({i}) {place[0]}" for i, place in enumerate(places, 1) if i != match]:
            summary.note(f"Other places of that name, for --match: {listed(others, 4)}.")
        if not outline.area:
            summary.note(f"{name} has no outline in OpenStreetMap, so a box around it was taken.")
            outline = shapely.box(*box.grown(least_m=AROUND_POINT_M))
        return Area.of(name, unwrapped(outline))


def _places(body: bytes) -> list[tuple[str, Any, Box]]:
    places = []
    for place in json.loads(body)[:]:  # the slice fails on an error, which is a dict
        south, north, west, east = map(float, place["boundingbox"])
        outline = (
            shapely.from_geojson(json.dumps(place.get("geojson")), on_invalid="ignore") or shapely.Point()
        )
        places.append((printable(place["display_name"]), outline, Box(west, south, east, north)))
    return places
