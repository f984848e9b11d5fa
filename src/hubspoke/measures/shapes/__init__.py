"""The shapes of benchmarks: how their rows make items, and how those are scored."""
