"""Runs one copy or diff. `__init__.pyi` lists the parts for piping any two Airbyte connectors."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
