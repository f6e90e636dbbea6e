"""Files in and out, and frames of any engine reduced to a ranking."""
