"""spark-submit jobs/report.py STUDY.yml [the options of `crashlake run`]"""

from crashlake.cli import launch

if __name__ == "__main__":
    launch("report")
