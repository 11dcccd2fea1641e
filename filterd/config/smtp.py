"""The `[smtp]` section."""

import msgspec


class Smtp(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:10025"
    relay: str = "smtp://127.0.0.1:10026"
    subject_prefix: str = ""
