"""Text from files and releases, made safe to print: a terminal would obey its control codes."""


def printable(text: str) -> str:
    """Line breaks stay, and other control characters are spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text))
