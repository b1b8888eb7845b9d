"""What jobs changed: each turn's record, the result that they add up to, and writing it into a folder."""
