"""The calls that users make, and the thin objects that they return."""
