"""The constants of the search that each game sets for itself."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from engine.backup_rules import Share, Weight

Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
Temperature = Annotated[float, Meta(ge=0.1, le=100)]


class SearchParameters(NamedTuple):
    """What a game tells the search. Users' settings, such as `exploration`, scale these."""

    backup: str = "refunded"  # the rule that `auto` stands for
    has_score: bool = False  # a margin adds to a leaf's utility, so a win is never simply proven
    puct_scale: float = 1.5
    exploration_growth: float = 0.45  # exploration grows by this times ln(1 + visits / exploration_base)
    exploration_base: Positive = 500.0
    urgency_cut: float = 0.2  # what an untried move is taken to be worse by, once all the policy has been tried
    root_urgency_cut: float = 0.1
    usual_spread: Positive = 0.4  # of leaf values; a node begins with two visits' worth of it
    ucb1_scale: float = 0.7  # for evaluators with no priors
    exploration_power: Share = 0.5  # exploration also grows as the visits to this power
    root_exploration: float = 1.0  # a factor on it at the root
    purity_weight: Annotated[float, Meta(ge=0, le=3.9)] = 0.0  # how far it follows the sum of the priors' squares
    urgency_fade: Share = 0.0  # the cuts shrink by this times the square of the node's value
    root_temperature: Temperature = 1.0  # of the priors
    temperature: Temperature = 1.0  # and below the root
    volatility_scale: Share = 1.0  # a factor on the setting `volatility`
    confidence_scale: float = 1.0  # and one on `confidence`
    least_pace: float = 0.5  # on a clock, the share of its usual time that an obvious move gets
    doubt_pace: float = 1.5  # more, times the runner-up's visits over the best move's
    fall_pace: float = 0.0  # and more, times how far the root's value has fallen in this search
    signal_pace: float = 0.0  # and more, times the root of the share of signal in a fall of the chosen move's value
    sharpness: Temperature = 1.0  # a factor on the logit of each win rate that is reported. The search does not use it

    # The rest are for evaluators that walk the tree (walk.py).
    heat_reach: Share = 0.0  # how much of the root's extra temperature is left after each ply
    error_power: Annotated[float, Meta(ge=0, le=2)] = 0.0  # exploration follows a node's predicted error to this power
    burst_share: Share = 0.04  # one selection sends a child a visit and this share of those that it has had
    promise_margin: float = 0.04  # a new leaf that trails its parent's value by less gets its priors at once
    shares_values: bool = False  # a new leaf takes the value of a transposition
    trusted_error: float = 2.0  # a visit goes on through a new leaf whose predicted error is greater
    history_weight: Weight = 0.0  # of how well a move has done elsewhere in the tree, in its logit
    history_gap: Positive = 0.05  # a move that leads or trails its node by this has done as well or badly as can be
    judges_repeats: bool = False  # a position that occurs twice below the root is judged as at its third occurrence

    def rule_name(self, setting: str) -> str:
        """The backup rule that a setting stands for in this game."""
        return self.backup if setting == "auto" else setting
