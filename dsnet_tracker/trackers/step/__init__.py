"""One frame as a pure, batched function of tensors, and the runtimes that execute it."""
