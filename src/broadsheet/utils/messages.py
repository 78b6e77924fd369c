"""Format values for messages."""


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 page" or "2 pages"."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
