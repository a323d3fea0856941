"""Land-use maps from ground photos, building footprints, and satellite and aerial images."""

import lazy_loader

# The public names are listed in __init__.pyi, where editors see them. Each loads on first use, so that a
# command pays only for the packages that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.3.0"
