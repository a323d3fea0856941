"""Building use from footprints (Huang, Kieler & Sester 2013)."""

from landloom.core.source import SourceSpec
from landloom.sources.buildings.options import BuildingOptions

SPEC = SourceSpec(
    help="Building footprints, or an OpenStreetMap extract.",
    options=BuildingOptions,
    implementation="landloom.sources.buildings.source:BuildingSource",
    from_extract="footprints",
)
