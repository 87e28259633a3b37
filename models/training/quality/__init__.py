"""Trains the completion network, which predicts the quality map. `python -m quality --help` says how."""
