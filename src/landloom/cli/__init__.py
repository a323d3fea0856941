"""The `landloom` command. Each subcommand's module loads only when it is called."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import landloom
from landloom.core.errors import LandloomError
from landloom.core.secrets import without_secrets
from landloom.core.wording import called_by_command

COMMANDS = {
    "demo": ("command", "Make two example maps, with no data and no network."),
    "map": ("command", "Map the land use of regions from photos, footprints, images and other layers."),
    "fetch": ("command", "Download photos, streets, footprints and imagery for a place."),
    "photos": ("app", "Label ground photos."),
    "buildings": ("app", "Label and measure building footprints."),
    "image": ("app", "Classify, register and measure satellite images."),
    "builtup": ("app", "Find built-up area in aerial images."),
    "suggest": ("command", "Choose the regions whose labels would improve a map most."),
    "review": ("command", "Label regions in the browser while the map learns."),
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
    if arguments is None:
        _tune_process()
    try:
        with called_by_command():
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        sys.exit(141)
    except (LandloomError, CycloptsError, OSError) as error:
        print(f"landloom: {without_secrets(_message(error))}", file=sys.stderr)
        sys.exit(2)


def _tune_process() -> None:
    """Settings for a process that is ours alone. The library itself changes none."""
    # BLAS's idle threads would spin on the cores that ours need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The garbage collector would sweep again and again while libraries load, and once more at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    warnings.filterwarnings("ignore", module="PIL")  # a photo that cannot be used is listed in the summary
    # Redirected output on Windows has a code page, which lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _message(error: Exception) -> str:
    from pydantic import ValidationError

    from landloom.core.options import explain

    if isinstance(error, CycloptsError) and isinstance(cause := error.__cause__, ValidationError):
        flag = getattr(getattr(error, "argument", None), "name", "")
        return f"{flag}: {explain(cause)}" if flag.startswith("-") else explain(cause)
    return str(error)
