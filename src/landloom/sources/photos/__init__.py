"""Land use from geotagged ground photos (Zhu & Newsam 2015)."""

from landloom.core.source import SourceSpec
from landloom.sources.photos.options import PhotoOptions

SPEC = SourceSpec(
    help="Geotagged photos: a folder, a table or a point layer.",
    options=PhotoOptions,
    implementation="landloom.sources.photos.source:PhotoSource",
    uses_evidence=True,
)
