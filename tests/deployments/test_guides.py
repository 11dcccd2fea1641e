import re

from filterd.shipped import shipped


def test_every_file_that_a_guide_prints_is_shipped(pytestconfig):
    docs = pytestconfig.rootpath / "docs"
    guides = [*docs.glob("deploy/*.md"), docs / "teaching-from-mail-clients.md"]
    names = re.findall(
        r"filterd example ([\w./-]+)", "".join(guide.read_text() for guide in guides)
    )
    folders = shipped("config"), shipped("systemd")
    assert names
    assert [name for name in names if not any((each / name).is_file() for each in folders)] == []
