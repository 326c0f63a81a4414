"""Tools for reading, checking, debugging and exporting derivatives."""
