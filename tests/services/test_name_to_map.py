import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom.io import osm

from .map_servers import Nominatim, Overpass, as_elements
from .photo_servers import Commons, Panoramax

QUARTER = shapely.box(13.313, 52.589, 13.323, 52.595)


def test_from_a_name_to_a_finished_map(services, cli, data, siglip):
    """A real extract, and real photos of playgrounds and homes staged in its park and its houses."""
    extract = data / "buildings/de_berlin_reinickendorf.osm.pbf"
    layers = [
        read(extract) for read in (osm.read_footprints, osm.read_areas, osm.read_lines, osm.read_points)
    ]
    footprints, areas, *_ = layers = [layer[layer.intersects(QUARTER)] for layer in layers]
    park = areas.geometry[areas.name == "Triftpark"].representative_point().iloc[0]
    houses = footprints[footprints.building.isin(["house", "detached"]) & footprints.within(QUARTER)]
    scenes = pd.read_csv(data / "photos/miniplaces/labels.csv").set_index("category").file

    def stage(kind, scene, places):
        files = scenes[scene].tolist()
        server = services.start(
            kind(np.array([(p.x, p.y, 1.5e9 + i * 1e6, i) for i, p in enumerate(places)]))
        )
        server.picture = lambda id: (data / "photos/miniplaces" / files[id]).read_bytes()

    stage(Commons, "playground", [park] * 5)
    stage(Panoramax, "living_room", houses.representative_point()[:5])
    services.start(Nominatim({"Wittenau, Berlin": QUARTER}))
    services.start(Overpass(*as_elements(layers)))

    assert cli(*services.command("Wittenau", sources=[]), "--json").json["photos"] == 10
    assert cli("map", services.folder / "project.toml", "--set", "publish.dpi=100").status == 0

    made = services.folder / "map"
    regions = gpd.read_file(made / "landuse.gpkg", layer="regions")
    assert regions.area_m2.sum() == pytest.approx(
        gpd.GeoSeries([QUARTER], crs=4326).to_crs(3035).area[0], rel=0.01
    )
    regions = regions.to_crs(4326)
    in_park = regions[regions.contains(park)].iloc[0]
    assert in_park.label == "recreation"
    assert "photos" in in_park.decided_by
    assert (regions.sjoin(houses[["geometry"]]).label == "residential").mean() > 0.8
    report = (made / "report.html").read_text()
    for credit in (
        "Wittenau",
        "OpenStreetMap contributors",
        "Wikimedia Commons",
        "CC BY-SA 4.0",
        "etalab-2.0",
    ):
        assert credit in report
    assert (made / "map.pdf").stat().st_size > 10_000
