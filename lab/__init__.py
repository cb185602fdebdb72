"""What makes or measures strength."""
