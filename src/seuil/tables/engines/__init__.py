"""Tables that outgrow memory, reduced to a ranking by the engine that holds them."""
