"""Input validation, the ranking of the scores, and the metrics that are computed from it."""
