"""Measures what priqa's picks and masks do to a trained scene."""
