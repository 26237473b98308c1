from .errors import ConfigError as ConfigError
from .errors import GraphferryError as GraphferryError
from .errors import RowError as RowError
from .errors import ServerError as ServerError
from .errors import VerificationError as VerificationError
from .imports.api import run_import as run_import
from .imports.events import ImportReport as ImportReport
from .imports.run import ImportFailedError as ImportFailedError
