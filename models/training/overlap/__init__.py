"""The rule that tells a reference's own scene from others."""
