"""Timings beside peers, and simulations with known truth."""
