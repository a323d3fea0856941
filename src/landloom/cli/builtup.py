"""`landloom builtup`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.sources.aerial.options import ExtractOptions, TrainOptions

app = App(name="builtup", help="Find built-up area in aerial images.")


@app.command
def extract(
    image: str,
    /,
    *,
    output: Output,
    options: Annotated[ExtractOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Write a mask on the image's grid: 1 for built-up area and 0 for the rest.

    Example: landloom builtup extract ortho.tif -o builtup.tif --polygons builtup.gpkg

    Parameters
    ----------
    image
        A gray or colour image with pixels of about 0.3 to 2.5 m; a path or a URL.
    """
    from landloom.api.builtup import extract_builtup

    result = extract_builtup(image, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)


@app.command
def train(
    image: str,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o", "--save-model"])],
    options: Annotated[TrainOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Adapt the network to your own landscape, for use with --model. Needs the `train` extra.

    Example: landloom builtup train ortho.tif --footprints buildings.gpkg -o mine.onnx

    Parameters
    ----------
    image
        A gray or colour image with pixels of about 0.3 to 2.5 m; a path or a URL.
    output
        Where to write the network, an ONNX file.
    """
    from landloom.api.builtup import train_builtup

    report(train_builtup(image, output, **given(options, run)), [output], as_json=json)
