"""A REST API and a scheduler for migration jobs and graph copies. `serving` starts them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
