"""Trains the network of `priqa check`."""
