"""One tree search for every game. It sees only moves, priors and values."""
