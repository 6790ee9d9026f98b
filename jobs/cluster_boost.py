"""spark-submit jobs/cluster_boost.py STUDY.yml [the options of `crashlake run`]"""

from crashlake.cli import launch

if __name__ == "__main__":
    launch("cluster_boost")
