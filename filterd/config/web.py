"""The `[web]` section."""

import msgspec


class Web(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    listen: str = ""
