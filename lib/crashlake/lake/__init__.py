"""The Spark session, declared tables, Delta reads and writes, and the run log."""
