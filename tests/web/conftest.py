import shutil

import pytest

from tests.support.daemon import Site
from tests.support.mail import train
from tests.web.support import Office, web_settings


@pytest.fixture(scope="session")
def trained_database(tmp_path_factory):
    return train(Site(tmp_path_factory.mktemp("trained"))).database


@pytest.fixture
def new_office(site, next_hop):
    """Its model has learned nothing, so every verdict is unsure."""
    site.configure(web=web_settings())
    return Office(site, next_hop)


@pytest.fixture
def office(site, next_hop, trained_database):
    shutil.copy(trained_database, site.database)
    site.configure(web=web_settings())
    return Office(site, next_hop)
