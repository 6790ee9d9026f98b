"""Scenarios: k-prototypes clusters, their profiles, and a boosted model for each."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
