"""Class balancing, applied to one training fold at a time."""
