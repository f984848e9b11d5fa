"""Arrays to numbers: similarity of spaces, foil scores, EMAP and intervals. No files."""
