"""`landloom image`."""

from typing import Annotated

from cyclopts import App, Parameter

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.sources.image.options import ClassifyOptions, IndexOptions, RegisterOptions, TextureOptions

app = App(name="image", help="Classify, register and measure satellite images.")

# Text rather than paths, which would spoil a URL.
Image = Annotated[
    list[str],
    Parameter(
        help="A Landsat or Sentinel-2 product (folder, archive or MTL), a stack, or a file for each band."
    ),
]


@app.command
def classify(
    image: Image,
    /,
    *,
    output: Output,
    legend: str | None = None,
    options: Annotated[ClassifyOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Give every pixel a class, from examples, rules or a saved model.

    Example: landloom image classify scene.tar -o classes.tif --examples fields.gpkg --column class

    Parameters
    ----------
    legend
        `urban`, `campus` or a TOML file. By default the classes are those of the examples or rules.
    """
    from landloom.api.image import classify_image

    result = classify_image(image, output, legend=legend, **given(options, run))
    report(result.summary, result.outputs, as_json=json)


@app.command
def texture(
    image: Image,
    /,
    *,
    output: Output,
    options: Annotated[TextureOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Measure one band's GLCM texture in a moving window.

    Example: landloom image texture scene.tif -o texture.tif --band nir --window 7
    """
    from landloom.api.image_tools import image_texture

    result = image_texture(image, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)


@app.command
def indices(
    image: Image,
    /,
    *,
    output: Output,
    options: Annotated[IndexOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Compute NDVI, NDBI and other indices.

    Example: landloom image indices scene.tar -o indices.tif --indices ndvi,ndbi
    """
    from landloom.api.image_tools import image_indices

    result = image_indices(image, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)


@app.command
def register(
    image: Image,
    /,
    *,
    output: Output,
    options: Annotated[RegisterOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Move an image to its true place, by a reference image or by tie points.

    Example: landloom image register scene.tif -o placed.tif --reference base.tif --clip city.gpkg
    """
    from landloom.api.image_tools import register_image

    result = register_image(image, output, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
