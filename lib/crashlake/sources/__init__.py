"""Agency files as they arrive, read through one mapping language. The built-in formats are data files."""
