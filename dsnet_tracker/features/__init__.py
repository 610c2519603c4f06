"""HOG, Color Names, channel stacks and channel reliability."""
