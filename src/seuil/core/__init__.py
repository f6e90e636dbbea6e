"""Checked inputs, the ranking, and all that is a look-up or one pass over it."""
