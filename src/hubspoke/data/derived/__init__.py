"""Tasks made by rule from boxes and captions, for data that people have not annotated."""
