"""Route ids, the overlay of roadway layers, crash location and network screening."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
