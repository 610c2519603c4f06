"""Devices, CUDA graphs, ONNX export and its cache."""
