"""Any other layer as evidence."""

from landloom.core.source import SourceSpec
from landloom.sources.context.options import ContextOptions

SPEC = SourceSpec(
    help="Another layer: zoning, points of interest, a raster, or a table that --id joins to the regions. "
    "Repeat it for more.",
    options=ContextOptions,
    implementation="landloom.sources.context.source:ContextSource",
    repeatable=True,
    from_extract="tags",
    uses_evidence=True,
)
