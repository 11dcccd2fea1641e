"""Create files that are private, and that belong to the service even when root makes them."""

import os

from filterd.errors import FilterdError


def create_private(path: str) -> None:
    """Does nothing to a file that exists."""
    folder = os.path.dirname(path) or "."
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    except FileExistsError:
        return
    except OSError as error:
        hint = ": run this with sudo" if isinstance(error, PermissionError) else ""
        raise FilterdError(f"cannot create {path} ({error.strerror}){hint}") from None
    if os.geteuid() == 0:
        owner = os.stat(folder)
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
    os.close(descriptor)
