"""Trains the refinement network, which predicts SSIM against the true photo. `python -m fidelity --help` says how."""
