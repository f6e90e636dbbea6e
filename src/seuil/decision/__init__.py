"""Goals, floors, the choice of a threshold, and what to expect of it."""
