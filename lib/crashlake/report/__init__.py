"""Plots of the result tables, for the report and for notebooks."""
