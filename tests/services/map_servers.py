"""Nominatim, Overpass and a STAC catalogue."""

import re
from xml.sax.saxutils import quoteattr

import numpy as np
import shapely

from .loopback import Server


class Nominatim(Server):
    name = "nominatim"

    def __init__(self, places):
        self.places = places
        super().__init__()

    def api(self, path, query, headers):
        if not headers["User-Agent"].startswith("landloom/"):
            return 403, b"Say who you are"
        return [
            {
                "display_name": name,
                "boundingbox": [str(shape.bounds[i]) for i in (1, 3, 0, 2)],
                "geojson": shapely.geometry.mapping(shape),
            }
            for name, shape in self.places.items()
            if query["q"].lower() in name.lower()
        ]


class Overpass(Server):
    """Runs the statements that `fetch` uses over `nodes` {id: (lon, lat, tags)}, `ways` {id: (nodes, tags)}
    and `relations` {id: ([(way, role)], tags)}. A query for over `most` nodes runs out of memory.

    Its refusals name no time, and it blocks a client that comes back within 30 s of one."""

    name = "overpass"
    throttled, cool_down_s = (429, b"rate_limited"), 30
    busy = b'<osm version="0.6"><remark> runtime error: open64: 0 Success /osm3s_osm_base </remark></osm>'

    def __init__(self, nodes, ways, relations=None, most=10**9):
        self.nodes, self.ways, self.relations, self.most = nodes, ways, relations or {}, most
        self.ids, self.xy = (
            np.array(list(nodes)),
            np.array([node[:2] for node in nodes.values()]).reshape(-1, 2),
        )
        super().__init__()

    def api(self, path, query, headers):
        statements = re.findall(
            r'(node|way|relation)(?:\["type"="multipolygon"\])?\["(\w+)"\]\(([^)]+)\);', query["data"]
        )
        if path != "/api/interpreter" or not query["data"].endswith("(._;>;);out body;"):
            return 400, b"<html>parse error</html>"
        keys = {kind: {key for k, key, _ in statements if k == kind} for kind in ("node", "way", "relation")}
        south, west, north, east = map(float, statements[0][2].split(","))
        inside = set(self.ids[((self.xy >= (west, south)) & (self.xy <= (east, north))).all(axis=1)].tolist())
        near = {id for id, (nodes, _) in self.ways.items() if not inside.isdisjoint(nodes)}
        relations = {
            id
            for id, (parts, tags) in self.relations.items()
            if tags.keys() & keys["relation"] and near & dict(parts).keys()
        }
        ways = {id for id in near if self.ways[id][1].keys() & keys["way"]}
        ways |= {way for id in relations for way, _ in self.relations[id][0]}
        nodes = {id for id in inside if self.nodes[id][2].keys() & keys["node"]}
        nodes |= {node for id in ways for node in self.ways[id][0]}
        if len(nodes) > self.most:
            return (
                b"<osm><remark> runtime error: Query run out of memory using about 2048 MB. </remark></osm>"
            )
        lines = ['<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">']
        for id in sorted(nodes):
            lon, lat, tags = self.nodes[id]
            lines.append(_element("node", f'id="{id}" lat="{lat:.7f}" lon="{lon:.7f}"', [], tags))
        for id in sorted(ways):
            parts, tags = self.ways[id]
            lines.append(_element("way", f'id="{id}"', [f'<nd ref="{node}"/>' for node in parts], tags))
        for id in sorted(relations):
            parts, tags = self.relations[id]
            lines.append(
                _element(
                    "relation",
                    f'id="{id}"',
                    [f'<member type="way" ref="{way}" role="{role}"/>' for way, role in parts],
                    tags,
                )
            )
        return "\n".join([*lines, "</osm>"]).encode()


def _element(kind, attributes, children, tags):
    children += [f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in tags.items()]
    return (
        "\n".join([f"<{kind} {attributes}>", *children, f"</{kind}>"])
        if children
        else f"<{kind} {attributes}/>"
    )


def as_elements(layers):
    """Turn layers of tagged shapes back into nodes, ways and relations."""
    numbers, points, ways, relations = {}, {}, {}, {}

    def way(line, tags):
        ways[len(ways) + 1] = [numbers.setdefault(xy, len(numbers) + 1) for xy in line.coords], tags
        return len(ways)

    for layer in layers:
        for shape, row in zip(layer.geometry, layer.drop(columns="geometry").to_dict("records"), strict=True):
            tags = {key: value for key, value in row.items() if isinstance(value, str) and key != "osm_id"}
            if shape.geom_type == "Point":
                points[numbers.setdefault(shape.coords[0], len(numbers) + 1)] = tags
            elif shape.geom_type == "LineString":
                way(shape, tags)
            elif shape.geom_type == "Polygon" and not shape.interiors:
                way(shape.exterior, tags)
            else:
                parts = shapely.get_parts(shape)
                rings = [(way(part.exterior, {}), "outer") for part in parts]
                rings += [(way(hole, {}), "inner") for part in parts for hole in part.interiors]
                relations[len(relations) + 1] = rings, {"type": "multipolygon", **tags}
    return {id: (*xy, points.get(id, {})) for xy, id in numbers.items()}, ways, relations


class Stac(Server):
    """Gives two items a page, and serves the files of a folder by range, with a token if one is set."""

    name = "stac"

    def __init__(self, folder, token=None):
        self.folder, self.token, self.items = folder, token, []
        super().__init__()

    def add(self, id, collection, bounds, assets, **facts):
        assets = {
            name: {"href": f"{self.url}/files/{asset.pop('file')}", **asset} for name, asset in assets.items()
        }
        shape = shapely.geometry.mapping(shapely.box(*bounds))
        self.items.append(
            {
                "id": id,
                "collection": collection,
                "bbox": bounds,
                "geometry": shape,
                "properties": facts,
                "assets": assets,
            }
        )

    def api(self, path, query, headers):
        if path.startswith("/api/sas/v1/token/") and self.token:
            return {"token": f"sig={self.token}"}
        if path.startswith("/files/"):
            if query.get("sig") != self.token:
                return 409, b""
            start, end = map(int, headers["Range"].removeprefix("bytes=").split("-"))
            with (self.folder / path[7:]).open("rb") as file:
                file.seek(start)
                part = file.read(end + 1 - start)
            return (206, part) if part else (416, b"")
        if not path.endswith("/search"):
            return 404, b""
        since, until = query.get("datetime", "0/9").split("/")
        items = [
            item
            for item in self.items
            if item["collection"] in query["collections"]
            and shapely.box(*item["bbox"]).intersects(shapely.box(*query["bbox"]))
            and since <= item["properties"]["datetime"] <= until
        ]
        start = query.get("next", 0)
        link = {
            "rel": "next",
            "href": self.url + path,
            "method": "POST",
            "merge": True,
            "body": {"next": start + 2},
        }
        return {"features": items[start : start + 2], "links": [link] if start + 2 < len(items) else []}
