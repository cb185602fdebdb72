"""Text in, Engine calls out."""
