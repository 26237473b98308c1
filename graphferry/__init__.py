"""Copy one GraphQL graph to another, exactly. `__init__.pyi` lists the public names."""

import lazy_loader

from graphferry import calls

calls.hide_secrets_in_logs()
# Each name is imported when it is first used, so that a copy never loads what a migration needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
