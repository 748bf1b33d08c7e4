"""Arithmetic for the small heads that run in NumPy."""

from typing import Any


def product(rows: Any, weights: Any) -> Any:
    """`rows @ weights`, a row at a time. For a whole matrix, NumPy wakes threads that then spin on
    the cores that the encoder needs."""
    return (rows[:, None] @ weights)[:, 0]
