"""`landloom review`."""

import sys
from typing import Annotated, Literal

from cyclopts import Parameter


def command(
    project: str,
    /,
    *,
    port: int = 0,
    no_browser: bool = False,
    workers: Annotated[int | None, Parameter(group="Running")] = None,
    scheduler: Annotated[str | None, Parameter(group="Running")] = None,
    device: Annotated[Literal["cpu", "cuda"], Parameter(group="Running")] = "cpu",
) -> None:
    """Label regions in the browser while the map learns. Stop with Ctrl-C.

    Example: landloom review out

    Parameters
    ----------
    project
        The folder of a map, or a project file.
    port
        The port to listen on; any free one unless given.
    no_browser
        Only print the page's address.
    workers
        Threads to use; all cores unless given.
    scheduler
        Address of a Dask scheduler that does the heavy work.
    device
        Where the networks run.
    """
    from landloom.api.review import review_map

    browser = not no_browser and sys.stdout.isatty()
    with review_map(
        project, port=port, browser=browser, workers=workers, scheduler=scheduler, device=device
    ) as review:
        for remark in review.summary.remarks():
            print(remark, file=sys.stderr)
        print(review.url, flush=True)
        print(
            f"Open that address. Each label is saved to {review.labels}. Stop with Ctrl-C.", file=sys.stderr
        )
        review.wait()
