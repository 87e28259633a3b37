"""Trains the classifier that tells a fixed camera's faults from weather and darkness."""
