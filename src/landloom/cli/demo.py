"""`landloom demo`."""

from pathlib import Path

from landloom.cli.common import Json, Output, RunFlags, given, report
from landloom.core.summary import Summary


def command(*, output: Output = Path("landloom-demo"), run: RunFlags = None, json: Json = False) -> None:
    """Map central Helsinki from OpenStreetMap, and classify a Landsat scene, with no network.

    Example: landloom demo -o demo

    Parameters
    ----------
    output
        The folder for both maps.
    """
    from landloom.api.demo import run_demo

    demo = run_demo(output, **given(run))
    if json:
        both = Summary(figures={"helsinki": demo.helsinki.summary, "landsat": demo.landsat.summary})
        report(both, demo.outputs, as_json=True)
        return
    print(f"Mapped {len(demo.helsinki.table):,} blocks of Helsinki and a Landsat scene. Open these:")
    for path in demo.to_open:
        print(f"  {path.absolute()}")
