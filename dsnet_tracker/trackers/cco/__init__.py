"""MSC-CCO: continuous convolution operators on DSNet's features (Wu et al., section 4.2)."""
