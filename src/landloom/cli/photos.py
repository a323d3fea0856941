"""`landloom photos`."""

from typing import Annotated

from cyclopts import App

from landloom.cli.common import FLAGS, Json, Output, RunFlags, given, report
from landloom.sources.photos.options import PhotoOptions

app = App(name="photos", help="Label ground photos.")


@app.command
def label(
    photos: str,
    /,
    *,
    output: Output,
    legend: str | None = None,
    options: Annotated[PhotoOptions | None, FLAGS] = None,
    run: RunFlags = None,
    json: Json = False,
) -> None:
    """Give each photo a land use, and say whether it is indoors.

    Example: landloom photos label holiday/ -o labels.csv --legend campus

    Parameters
    ----------
    photos
        A folder, a table with a `file` column, or a point layer.
    legend
        `urban`, `campus` or a TOML file.
    """
    from landloom.api.photos import label_photos

    result = label_photos(photos, output, legend=legend, **given(options, run))
    report(result.summary, result.outputs, as_json=json)
