"""A controller's clock. It shares no code with the engine's, which it is there to check."""

KINDS = {  # the numbers of each, as `kata-time_settings` takes them
    "absolute": ("main",),
    "fischer": ("main", "increment"),
    "byoyomi": ("main", "period", "periods"),
    "canadian": ("main", "period", "stones"),
    "repeating": ("main", "moves"),  # for Xiangqi: the main time is added again after so many moves
}


class Watch:
    def __init__(self, clock: str) -> None:
        self.kind, *numbers = clock.split()
        self._terms = dict(zip(KINDS[self.kind], map(float, numbers), strict=True))
        self.increment = self._terms.get("increment", 0.0)
        self.left = self._terms["main"]
        self.count = int(self._terms.get("moves", 0))  # of periods, stones or moves left; 0 in plain main time
        self._overflow()

    def _overflow(self) -> None:
        """Enter overtime, and use up byo-yomi's periods."""
        if self.left <= 0 and not self.count and "period" in self._terms:
            self.left += self._terms["period"]
            self.count = int(self._terms["periods" if self.kind == "byoyomi" else "stones"])
        while self.kind == "byoyomi" and self.left < 0 and self.count > 1:
            self.left, self.count = self.left + self._terms["period"], self.count - 1

    def spend(self, seconds: float) -> float:
        """Charge a move, and return the time that was to spare. Less than none loses."""
        self.left -= seconds
        self._overflow()
        spare, self.left = self.left, self.left + self.increment
        if self.count and self.kind == "byoyomi":
            self.left = self._terms["period"]
        elif self.count > 1:
            self.count -= 1
        elif self.count and self.kind == "canadian":
            self.left, self.count = self._terms["period"], int(self._terms["stones"])
        elif self.count:
            self.left, self.count = self.left + self._terms["main"], int(self._terms["moves"])
        return spare
