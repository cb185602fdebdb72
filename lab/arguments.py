"""Types of command-line arguments that the study games share."""

import argparse


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 1):
        raise argparse.ArgumentTypeError(f"{text[:20]!r} is not a whole number from 2 to a billion")
    return int(text)
