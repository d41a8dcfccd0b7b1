"""Make text from files and releases safe to print, as a terminal would obey its control codes."""


def printable(text: str) -> str:
    """Spell out all control characters but line breaks."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text))
