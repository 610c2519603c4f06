"""Development tools: the node test harness, the demo, benchmarks and the soak test."""
