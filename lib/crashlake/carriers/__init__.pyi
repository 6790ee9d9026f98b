from .irt.counts import Counts as Counts
from .irt.estimator import CarrierIRT as CarrierIRT
