"""The slices of rows in which errors gather."""
