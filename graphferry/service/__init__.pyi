from .server import serving as serving
from .settings import TOKEN_VARIABLE as TOKEN_VARIABLE
from .settings import WEBHOOK_VARIABLE as WEBHOOK_VARIABLE
from .settings import Settings as Settings
