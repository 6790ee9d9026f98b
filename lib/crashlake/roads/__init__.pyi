from .locating import locate_crashes as locate_crashes
from .network import Network as Network
from .screening import screen_network as screen_network
from .settings import LocateSettings as LocateSettings
from .settings import ScreenSettings as ScreenSettings
