"""From DVF files to labelled sales."""
