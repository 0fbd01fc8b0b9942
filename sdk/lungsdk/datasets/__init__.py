"""Labelled data, for training and for evaluation."""
