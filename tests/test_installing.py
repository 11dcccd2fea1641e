import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_wheel_works_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    run(
        sys.executable,
        "-m",
        "zipfile",
        "--extract",
        next(tmp_path.glob("*.whl")),
        tmp_path / "site",
    )
    # Libraries come from this environment, but not through its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    paths = next((tmp_path / "venv").glob("lib/*/site-packages")) / "paths.pth"
    paths.write_text(f"{tmp_path / 'site'}\n{sysconfig.get_path('purelib')}\n")
    python = tmp_path / "venv/bin/python"
    assert str(tmp_path) in run(python, "-c", "import filterd; print(filterd)", cwd=tmp_path)
    assert "X-Spam-Flag: YES" in run(python, "-m", "filterd", "demo", cwd=tmp_path)
    assert "Type=notify" in run(python, "-m", "filterd", "example", "filterd.service", cwd=tmp_path)
    assets = {
        path.relative_to(ROOT)
        for path in (ROOT / "filterd").rglob("*")
        if path.suffix in (".html", ".css", ".js")
    }
    assert assets and all((tmp_path / "site" / path).exists() for path in assets)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_units_are_valid_and_hardened(tmp_path):
    units = [
        path
        for path in (ROOT / "systemd").iterdir()
        if path.suffix in (".service", ".socket", ".timer")
    ]
    for unit in units:
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/usr/local/bin/filterd", sys.executable)
        )
    assert "filterd" not in run("systemd-analyze", "verify", *tmp_path.iterdir())
    for service in tmp_path.glob("*.service"):
        run("systemd-analyze", "security", "--offline=true", "--threshold=20", service)
