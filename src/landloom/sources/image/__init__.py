"""Land use from multispectral images (Wang et al.)."""

from landloom.core.source import SourceSpec
from landloom.sources.image.options import ImageOptions

SPEC = SourceSpec(
    help="A multispectral image, such as a Landsat or Sentinel-2 product.",
    options=ImageOptions,
    implementation="landloom.sources.image.source:ImageSource",
)
