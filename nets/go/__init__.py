"""Go nets that take KataGo's inputs and give its outputs."""
