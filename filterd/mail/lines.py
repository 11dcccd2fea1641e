"""Line ends. SMTP knows only CRLF (RFC 5321 section 2.3.8), and so does the rest of filterd."""


def to_crlf(data: bytes) -> bytes:
    """Every bare CR or LF becomes CRLF."""
    # Single bytes are found several times faster than pairs, so the usual cases avoid pairs.
    rebuilt = data.replace(b"\r", b"").replace(b"\n", b"\r\n")
    if rebuilt == data:
        return data
    if b"\r" not in data:
        return rebuilt
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")
