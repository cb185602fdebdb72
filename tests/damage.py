"""Seeded damage to text, of the kinds that find faults in parsers."""

import re

ODD = ["", "0", "-1", "-0.5", "1e999", "nan", "9" * 30, "9" * 5000, "²", "٣", "将", "\0", "\t", "\ufeff", "\u2028", "İ"]
ODD += [*"\"'\\[]{}(),;:=#%/. ", "null", "true", "[]", "{}", "pass", "moves"]


def damaged(dice, text, others=()):
    """`others` are texts to borrow words from."""
    parts = re.findall(r"\w+|\W", text)
    for _ in range(dice.choice((1, 1, 2, 4))):
        at, length = dice.randrange(len(parts) + 1), dice.choice((0, 1, 1, 1, 3))
        borrowed = dice.choice(re.findall(r"\w+|\W", dice.choice([text, *others])))
        parts[at : at + length] = [dice.choice([borrowed, dice.choice(ODD), chr(dice.randrange(32, 127))])]
    return "".join(parts[: dice.randint(1, len(parts))] if dice.random() < 0.1 else parts)
