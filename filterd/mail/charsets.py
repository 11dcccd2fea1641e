"""Bytes to text, as a mail client would show them."""

import codecs

import chardet
import webencodings


def decode(content: bytes, label: str | None = None) -> str:
    """Never raises. Labels mean what they mean on the web, so `gb2312` is read as GBK."""
    encoding = webencodings.lookup(label) if label and label.lower() != "us-ascii" else None
    if encoding is None or encoding.name == "replacement":
        return codecs.decode(content, detect(content), "replace")
    text: str = webencodings.decode(content, encoding)[0]
    return text


def detect(content: bytes) -> str:
    return chardet.detect(content, max_bytes=8192)["encoding"] or "utf-8"
