"""The item response model over arrays. Nothing here knows of Spark."""
