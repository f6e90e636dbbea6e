"""From files to a result: what the commands do."""
