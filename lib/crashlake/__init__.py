"""Spark jobs that turn crash records, roadway inventories and truck inspections into safety findings."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
