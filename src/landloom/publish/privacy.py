"""Keep passwords and the analyst's own folders out of files that are handed to others."""

import re

from landloom.core.secrets import without_secrets

# A path starts a word with a drive, a root, a home or dots. Its folders may hold spaces.
_FOLDERS = re.compile(
    r"""(?<![^\s("'=`])(?:[A-Za-z]:|~|\.\.?)?[/\\]+(?:[^/\\\s,;:][^/\\\n,;:]*(?<!\s)[/\\])+"""
)


def without_folders(text: str) -> str:
    """Text whose paths are cut to the file's name, and whose addresses have no password or query.

    Examples
    --------
    >>> without_folders("/home/Ann Lee/a.jpg and /vsicurl/http://al:x@example.org/b.tif?key=1, in m/s")
    'a.jpg and http://example.org/b.tif, in m/s'
    """
    return _FOLDERS.sub("", without_secrets(text))


def file_name(path: object) -> str:
    """The last part of a path or an address, on any system."""
    return re.split(r"[/\\]", without_secrets(str(path)).rstrip("/\\"))[-1]
