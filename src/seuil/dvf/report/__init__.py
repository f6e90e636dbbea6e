"""Sales, studies and listings on the terminal and in pages."""
