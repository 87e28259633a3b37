"""A small Gaussian-splatting trainer, for renders whose faults are real ones."""
