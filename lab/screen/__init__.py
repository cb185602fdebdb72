"""Screening settings by the moves that they choose, at a small part of a match's cost. See docs/backup.md."""
