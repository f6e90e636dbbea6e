"""What earlier sales say of a home: features, the study, listings and values."""
