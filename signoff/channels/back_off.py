"""How long to wait before trying an address again."""

LONGEST_SECONDS = 300.0


def seconds_after(failures: int) -> float:
    return min(2.0 ** min(failures, 10), LONGEST_SECONDS)
