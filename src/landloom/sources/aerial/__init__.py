"""Land use from aerial images."""

from landloom.core.source import SourceSpec
from landloom.sources.aerial.options import AerialOptions

SPEC = SourceSpec(
    help="An orthophoto, or a folder of its tiles, with pixels of up to 2.5 m.",
    options=AerialOptions,
    implementation="landloom.sources.aerial.source:AerialSource",
)
