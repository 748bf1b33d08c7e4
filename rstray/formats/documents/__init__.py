"""Readers of documents. Each gives a text and its blocks, and none fetches anything."""
