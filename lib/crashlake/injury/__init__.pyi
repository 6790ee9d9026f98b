from .pandas_estimator import SeverityClassifier as SeverityClassifier
from .scoring import SeverityModel as SeverityModel
from .settings import InjurySettings as InjurySettings
from .settings import Scenario as Scenario
from .spark_estimator import SparkSeverityClassifier as SparkSeverityClassifier
from .spark_estimator import SparkSeverityModel as SparkSeverityModel
from .whatif.analysis import what_if as what_if
from .whatif.labels import count_labels as count_labels
