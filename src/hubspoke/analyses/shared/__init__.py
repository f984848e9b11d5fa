"""The analyses that a study and an audit both have."""
