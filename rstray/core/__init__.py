"""The record, trees, label inventories, transitions and errors, on the standard library alone."""
