"""Severity by kernel conditional density and by the Klein-Spady single index."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
