"""Training of the identity network."""
