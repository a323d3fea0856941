"""The four photo services, over made-up photos."""

import io
import math
import zlib
from datetime import UTC, datetime
from functools import cache

import numpy as np
from PIL import Image

from .loopback import Server

BOX = (7.70, 48.50, 7.74, 48.53)
FLICKR_KEY, MAPILLARY_KEY = "f11c4e7b9a3d5e0b72", "MLY|123456|c0ffee"


def scatter(count, pile=0, box=BOX, seed=0):
    """Rows of lon, lat, time and owner: a thin spread, dense clumps, and `pile` photos at one point."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0.1, 0.9, (6, 2))
    clump = rng.integers(0, 6, count)
    xy = centres[clump] + rng.normal(size=(count, 2)) * np.geomspace(0.004, 0.1, 6)[clump, None]
    xy[::5] = rng.random((len(xy[::5]), 2))
    xy[:pile] = centres[0]
    degrees = (box[:2] + xy % 1 * np.subtract(box[2:], box[:2])).round(6)
    return np.column_stack([degrees, rng.integers(1.2e9, 1.7e9, count), rng.zipf(1.5, count) % 200])


@cache
def picture(id):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(id).integers(0, 255, (24, 32, 3), np.uint8)).save(file, "JPEG")
    return file.getvalue()


def iso(stamp):
    return datetime.fromtimestamp(stamp, UTC).isoformat()


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


class PhotoServer(Server):
    """A photo's id is its row. Those found by keyword have ids from a million up."""

    def __init__(self, photos):
        self.photos, self.picture, self.hits = photos, picture, 120
        super().__init__()

    def api(self, path, query, headers):
        if path.startswith("/img/"):
            return self.picture(int(path[5:-4]))
        return self.search(query, headers) if path == self.path else (404, b"")

    def within(self, west, south, east, north, start=-math.inf, end=math.inf):
        """Ids, nearest to the centre first."""
        lon, lat, stamp, _ = self.photos.T
        ids = np.flatnonzero(
            (lon >= west)
            & (lon <= east)
            & (lat >= south)
            & (lat <= north)
            & (stamp >= start)
            & (stamp <= end)
        )
        distance = np.hypot(
            (lon[ids] - (west + east) / 2) * math.cos(math.radians(north)), lat[ids] - (south + north) / 2
        )
        return ids[np.argsort(distance, kind="stable")].tolist()

    def matching(self, words):
        first = 10**6 + zlib.crc32(words.encode()) % 10**5 * 1000
        return list(range(first, first + self.hits))

    def facts(self, id):
        lon, lat, stamp, owner = self.photos[id].tolist() if id < 10**6 else (0, 0, 1.5e9, id % 7)
        return lon, lat, int(stamp), f"user{owner:.0f}", f"{self.url}/img/{id}.jpg"

    @property
    def downloads(self):
        return {name: count for name, count in self.served.items() if name.startswith("/img/")}


class Commons(PhotoServer):
    name, path = "commons", "/w/api.php"
    busy = b'{"error": {"code": "ratelimited", "info": "Slow down"}}'
    unrenderable = frozenset()

    def search(self, query, headers):
        if "pageids" in query:
            ids = [int(id) for id in query["pageids"].split("|")]
            if len(ids) > 50:
                return {"error": {"code": "toomanyvalues"}}
            if "iiurlwidth" in query and self.unrenderable.intersection(ids):
                return {"error": {"code": "urlparamnormal"}}
            return {"query": {"pages": [self.page(id) for id in ids]}}
        if query["list"] == "search":
            ids, start = self.matching(query["srsearch"]), int(query["sroffset"])
            end = start + min(int(query["srlimit"]), 500)
            found = [{"ns": 6, "pageid": id, "title": f"File:{id}.jpg"} for id in ids[start:end]]
            return {"query": {"search": found}} | ({"continue": {"sroffset": end}} if end < len(ids) else {})
        north, west, south, east = map(float, query["gsbbox"].split("|"))
        m2 = (north - south) * (east - west) * 111_195**2 * math.cos(math.radians(north))
        if not 100 <= m2 <= 400e6:
            return {"error": {"code": "toobig"}}
        ids = self.within(west, south, east, north)[: min(int(query.get("gslimit", 10)), 500)]
        found = [
            {
                "pageid": id,
                "ns": 6,
                "title": f"File:{id}.jpg",
                "lon": self.facts(id)[0],
                "lat": self.facts(id)[1],
            }
            for id in ids
        ]
        return {"batchcomplete": True} | (
            {"query": {"geosearch": found}} if found and query["gsnamespace"] == "6" else {}
        )

    def page(self, id):
        *_, stamp, owner, url = self.facts(id)
        stated = {
            "Artist": f'<a href="//x">{owner}</a>',
            "LicenseShortName": "CC BY-SA 4.0",
            "DateTimeOriginal": iso(stamp)[:19].replace("T", " "),
        }
        info = {
            "user": "UploadBot",
            "thumburl": url,
            "descriptionurl": f"{self.url}/wiki/File:{id}.jpg",
            "extmetadata": {key: {"value": value} for key, value in stated.items()},
            "commonmetadata": [{"name": "GPSImgDirection", "value": f"{id % 360 * 10}/10"}],
        }
        return {"pageid": id, "imageinfo": [info]}


class Panoramax(PhotoServer):
    name, path = "panoramax", "/api/search"
    busy = b'{"message": "Internal error", "status": 500}'

    def search(self, query, headers):
        limit = int(query.get("limit", 10))
        if limit > 10_000:
            return 400, {"message": "limit"}
        dates = map(seconds, query["datetime"].split("/")) if "datetime" in query else ()
        return {
            "features": [
                self.item(id) for id in self.within(*map(float, query["bbox"].split(",")), *dates)[:limit]
            ],
            "links": [],
        }

    def item(self, id):
        lon, lat, stamp, owner, url = self.facts(id)
        facts = {
            "datetime": iso(stamp),
            "view:azimuth": id % 360,
            "license": "etalab-2.0",
            "geovisio:producer": owner,
        }
        return {
            "id": str(id),
            "geometry": {"type": "Point", "coordinates": [lon, lat]},
            "properties": facts | {"quality:horizontal_accuracy": 4},
            "assets": {"thumb": {"href": url}},
            "links": [{"rel": "self", "href": f"{self.url}/api/items/{id}"}],
        }


class Flickr(PhotoServer):
    name, path = "flickr", "/services/rest/"
    busy = b'<rsp stat="fail"><err code="201" msg="Not available"/></rsp>'
    licence = 4
    never_shown = frozenset()  # the total and the pages count them all the same

    def search(self, query, headers):
        if query["api_key"] != FLICKR_KEY:
            return (
                f'<rsp stat="fail"><err code="100" msg="Invalid API Key {query["api_key"]}"/></rsp>'.encode()
            )
        size = min(int(query.get("per_page", 100)), 250 if "bbox" in query else 500)
        if "text" in query:
            ids = self.matching(query["text"])
        else:
            dates = (
                float(query.get("min_upload_date", math.inf)),
                float(query.get("max_upload_date", math.inf)),
            )
            ids = np.array(self.within(*map(float, query["bbox"].split(",")), *dates), int)
            ids = ids[np.lexsort((ids, self.photos[ids, 2]))].tolist()
        start = min(int(query["page"]) - 1, 4000 // size - 1) * size
        photos = "".join(self.item(id) for id in ids[start : start + size] if id not in self.never_shown)
        counts = f'pages="{-(-len(ids) // size)}" total="{len(ids)}"'
        return f'<rsp stat="ok"><photos {counts}>{photos}</photos></rsp>'.encode()

    def item(self, id):
        lon, lat, stamp, owner, url = self.facts(id)
        return (
            f'<photo id="{id}" owner="1@N0" ownername="{owner}" license="{self.licence}" '
            f'datetaken="{iso(stamp)[:19].replace("T", " ")}" longitude="{lon}" latitude="{lat}" '
            f'dateupload="{stamp}" accuracy="16" url_m="{url}"/>'
        )


class Mapillary(PhotoServer):
    name, path = "mapillary", "/images"
    busy = b'{"error": {"message": "Application request limit reached", "is_transient": true, "code": 4}}'
    times_out_over = 3000

    def search(self, query, headers):
        if headers["Authorization"] != f"OAuth {MAPILLARY_KEY}":
            return 500, {"error": {"message": "Invalid OAuth 2.0 Access Token", "code": 190}}
        west, south, east, north = map(float, query["bbox"].split(","))
        if max(east - west, north - south) >= 0.01 or int(query["limit"]) > 2000:
            return 400, {"error": {"message": "Too large", "code": 100}}
        dates = [seconds(query[key]) for key in ("start_captured_at", "end_captured_at") if key in query]
        ids = self.within(west, south, east, north, *dates)
        if len(ids) > 6000:
            return 500, {
                "error": {"message": "Please reduce the amount of data you're asking for", "code": 1}
            }
        if len(ids) > self.times_out_over:
            return 400, {"error": {"message": "Query timed out", "code": -2, "error_subcode": 3404014}}
        return {"data": [self.item(id) for id in ids[: int(query["limit"]) if len(ids) <= 2000 else 1900]]}

    def item(self, id):
        lon, lat, stamp, owner, url = self.facts(id)
        return {
            "id": str(id),
            "geometry": {"type": "Point", "coordinates": [lon, lat]},
            "captured_at": stamp * 1000,
            "compass_angle": id % 360,
            "creator": {"username": owner},
            "thumb_1024_url": url,
        }


PHOTO_SERVERS = (Commons, Panoramax, Flickr, Mapillary)
