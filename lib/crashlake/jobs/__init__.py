"""One module for each job: read tables, call the packages below, write tables."""
