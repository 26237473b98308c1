"""The Airbyte destination, which writes records to a graph. Start reading at `pipeline.py`.

`__init__.pyi` lists the public names.
"""

import lazy_loader

# Each name is imported when it is first used, so that the settings come without the pipeline.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
