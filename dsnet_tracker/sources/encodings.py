"""The public import path of the ROS image decoders."""

from dsnet_tracker.io.encodings import decode_depth, decode_image

__all__ = ["decode_depth", "decode_image"]
