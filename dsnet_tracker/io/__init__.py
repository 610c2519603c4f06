"""Video, image encodings, bags and tables."""
