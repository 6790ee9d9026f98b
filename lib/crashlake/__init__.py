"""Spark jobs that turn crash records, roadway inventories and truck inspections into safety findings."""
