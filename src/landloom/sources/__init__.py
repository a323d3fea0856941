"""The sources of evidence. A source is one folder, whose `SPEC` declares it, and one line here."""

from importlib import import_module

from landloom.core.source import SourceSpec

PACKAGES = {
    "photos": "landloom.sources.photos",
    "buildings": "landloom.sources.buildings",
    "image": "landloom.sources.image",
    "aerial": "landloom.sources.aerial",
    "context": "landloom.sources.context",
}


def spec_of(table: str) -> SourceSpec:
    """The source behind a project's table, such as `photos` or `context.zoning`."""
    spec: SourceSpec = import_module(PACKAGES[table.partition(".")[0]]).SPEC
    return spec
