"""One module for each section: gathered pandas frames in, sentences and exhibits out."""
