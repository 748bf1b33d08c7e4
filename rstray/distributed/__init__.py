"""Scheduling on Ray. The functions that it schedules also work without it."""
