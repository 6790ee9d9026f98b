"""spark-submit jobs/screen_network.py STUDY.yml [the options of `crashlake run`]"""

from crashlake.cli import launch

if __name__ == "__main__":
    launch("screen_network")
