"""Object detection with a Hugging Face model. Needs the `detect` extra."""
