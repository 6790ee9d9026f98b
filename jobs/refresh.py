"""spark-submit jobs/refresh.py STUDY.yml [the options of `crashlake run`]: every job that is out of date."""

from crashlake.cli import launch

if __name__ == "__main__":
    launch()
