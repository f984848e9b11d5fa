"""Pre-training, probes, trained baselines and the foil filter."""
