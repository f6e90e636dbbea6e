"""Results as sentences, terminal tables and JSON."""
