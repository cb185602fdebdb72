"""UCCI and UCI for Xiangqi. They are near enough to share one loop."""
