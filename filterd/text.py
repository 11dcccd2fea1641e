"""Text from mail or users, made safe to print and to store."""


def printable(text: str) -> str:
    """Control characters, direction overrides and lone surrogates become escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else _escape(each) for each in text)


def _escape(character: str) -> str:
    is_blank = character == "\t" or (character.isspace() and character >= "\xa0")
    return " " if is_blank else ascii(character)[1:-1]
