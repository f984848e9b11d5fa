"""Files to plain tables: readers, common-image matching, derived tasks and drawn scenes."""
