"""Route ids, the overlay of roadway layers, crash location and network screening."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
