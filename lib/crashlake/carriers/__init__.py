"""Motor carrier safety: edits, count matrices, SMS, the item response model and rankings."""

from crashlake.lake.exports import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__)
