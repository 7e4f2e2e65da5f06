"""Scoring any system's rewrites."""
