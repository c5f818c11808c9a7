"""A count with its noun."""


def plural(count: int, noun: str, irregular: str = "") -> str:
    """`1 turn`, `2,000 turns`. `irregular` is the plural of a noun that takes no plain s."""
    return f"{count:,} {noun if count == 1 else irregular or noun + 's'}"
