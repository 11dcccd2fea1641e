"""The folders that come with the program: `config`, `migrations` and `systemd`."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """Inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parent / folder
