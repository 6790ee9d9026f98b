from .pandas_estimator import KPrototypes as KPrototypes
from .scenario_model import ScenarioModel as ScenarioModel
from .spark_estimator import SparkKPrototypes as SparkKPrototypes
from .spark_estimator import SparkKPrototypesModel as SparkKPrototypesModel
