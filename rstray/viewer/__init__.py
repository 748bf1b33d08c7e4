"""Drawings of a tree, and the page's HTML, CSS and JavaScript."""
