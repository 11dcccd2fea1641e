"""Text from mail or users, made safe to print and to store."""


def printable(text: str) -> str:
    """Control characters, direction overrides and lone surrogates become escapes."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() else " " if each.isspace() else ascii(each)[1:-1]
        for each in text
    )
