"""The public import paths of the built-in scene and the image decoder."""
