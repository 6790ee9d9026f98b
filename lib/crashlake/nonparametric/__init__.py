"""Severity by kernel conditional density and by the Klein-Spady single index."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
