"""Migration jobs in DataPull's format: Arrow readers, optional SQL, an Arrow writer.

`graphferry.migrate` runs a job. `__init__.pyi` lists the names for reports and for new platforms.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
