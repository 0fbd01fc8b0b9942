"""Metrics and reports that belong to no one task."""
