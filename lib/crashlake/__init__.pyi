from .jobs.context import Results as Results
from .jobs.runner import open_results as open_results
from .jobs.runner import run_study as run_study
from .lake.errors import CrashlakeError as CrashlakeError
from .lake.session import start_session as start_session
from .study import Study as Study
from .study import load_study as load_study
