"""The Airbyte source: plan the reads, scan pages, shape records, checkpoint.

`__init__.pyi` lists the public names.
"""

import lazy_loader

# Each name is imported when it is first used, so that `__main__` runs before the large imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
