"""Readers and writers for text, tables and treebank files."""
