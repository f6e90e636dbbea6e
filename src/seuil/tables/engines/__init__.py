"""Tables that are larger than memory, which their own engine reduces to a ranking."""
