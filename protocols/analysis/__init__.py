"""KataGo's JSON analysis protocol. See docs/katago.md."""
