"""The options of `review`."""

from pydantic import Field

from landloom.core.options import Settings


class ReviewOptions(Settings):
    """Options of `review`."""

    port: int = Field(0, ge=0, le=65535, description="The port to listen on; any free one unless given.")
    browser: bool = Field(True, description="Open the page in the default browser.")
