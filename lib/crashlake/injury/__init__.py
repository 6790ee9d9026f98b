"""Injury severity from records and narratives, and what-if analysis."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
