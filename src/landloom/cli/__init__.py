"""The `landloom` command. Each subcommand's module loads only when it is called."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import landloom
from landloom.api.public import tuned
from landloom.core.errors import LandloomError

COMMANDS = {
    "demo": ("command", "Make two example maps, with no data and no network."),
    "map": ("command", "Map the land use of regions from photos, footprints, images and other layers."),
    "fetch": ("command", "Download photos, streets, footprints and imagery for a place."),
    "photos": ("app", "Label ground photos."),
    "buildings": ("app", "Label and measure building footprints."),
    "image": ("app", "Classify, register and measure satellite images."),
    "builtup": ("app", "Find built-up area in aerial images."),
    "sample": ("command", "Draw a sample from which to measure a map's accuracy."),
    "assess": ("command", "Score a map against reference labels."),
    "draw": ("command", "Draw a result as a sheet or a page."),
}


app = App(
    name="landloom",
    help="Make a land-use map from whatever evidence there is, and say how far to trust it.",
    help_format="plaintext",
    version=lambda: landloom.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for place, (name, (member, purpose)) in enumerate(COMMANDS.items()):
    app.command(f"landloom.cli.{name}:{member}", name=name, help=purpose, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A fault in the input ends with one message and status 2."""
    # As `tuned` does, but before BLAS has started any thread.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if arguments is None:
        atexit.register(gc.freeze)  # the process is ours, and its last sweep would free nothing of use
    try:
        with tuned():
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        sys.exit(141)
    except (LandloomError, CycloptsError, OSError) as error:
        print(f"landloom: {_message(error)}", file=sys.stderr)
        sys.exit(2)


def _message(error: Exception) -> str:
    from pydantic import ValidationError

    from landloom.core.options import explain

    if isinstance(error, CycloptsError) and isinstance(cause := error.__cause__, ValidationError):
        flag = getattr(getattr(error, "argument", None), "name", "")
        return f"{flag}: {explain(cause)}" if flag.startswith("-") else explain(cause)
    return str(error)
