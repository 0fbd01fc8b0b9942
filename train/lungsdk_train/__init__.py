"""Recipes, the training loop that they share, and the runs that they write."""
