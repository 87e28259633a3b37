"""Imitations of view synthesis, made from photos."""
