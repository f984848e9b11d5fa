"""Generative models: what they are asked, how their passes are shared, and their scores."""
