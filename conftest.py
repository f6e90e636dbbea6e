import doctest

import pytest


@pytest.fixture(autouse=True)
def _examples_write_in_an_empty_folder(request):
    if isinstance(getattr(request.node, "dtest", None), doctest.DocTest):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
