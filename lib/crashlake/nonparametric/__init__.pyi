from .comparison import SeverityModels as SeverityModels
from .distributed import score_rows as score_rows
from .estimators import KernelDensityClassifier as KernelDensityClassifier
from .estimators import KleinSpadyClassifier as KleinSpadyClassifier
