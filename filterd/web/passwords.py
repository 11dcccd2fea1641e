"""Hashes of the dashboard's password and of the metrics token. An empty hash matches nothing."""

import hashlib
import hmac
import os
import unicodedata


def hash_password(password: str, salt: bytes = b"") -> str:
    """Slow, and needs 32 MB, since people choose passwords that can be guessed (RFC 7914)."""
    salt = salt or os.urandom(16)
    typed = unicodedata.normalize("NFC", password).encode(errors="replace")
    digest = hashlib.scrypt(typed, salt=salt, n=2**15, r=8, p=3, maxmem=2**26, dklen=32)
    return f"scrypt:{salt.hex()}:{digest.hex()}"


def is_password(password: str, stored: str) -> bool:
    if not stored:
        return False
    return hmac.compare_digest(hash_password(password, bytes.fromhex(stored.split(":")[1])), stored)


def hash_token(token: str) -> str:
    """Quick, since a token is random."""
    return f"sha256:{hashlib.sha256(token.encode(errors='replace')).hexdigest()}"


def is_token(token: str, stored: str) -> bool:
    return hmac.compare_digest(hash_token(token), stored)
