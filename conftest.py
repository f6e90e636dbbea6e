"""How the tests and the docstrings' examples are run. CONTRIBUTING.md lists the commands."""

import doctest
import os
import sys

import pytest


def _is_whole_suite(config):
    return config.args_source is not pytest.Config.ArgsSource.ARGS


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """The whole suite runs on every core. A file or folder that is named runs in this process."""
    workers = yield
    return workers if _is_whole_suite(config) else 0


def pytest_configure(config):
    # Many tests start Python. Without cached bytecode, each would compile SciPy and the rest again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    if _is_whole_suite(config) and not config.option.markexpr:
        config.option.markexpr = "not slow"
    if config.option.numprocesses:
        # The workers inherit these. Idle threads would otherwise spin on another worker's core.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _examples_write_in_an_empty_folder(request):
    if isinstance(getattr(request.node, "dtest", None), doctest.DocTest):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(autouse=True)
def _no_test_touches_the_users_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "caches" / os.urandom(6).hex()
    monkeypatch.setenv("SEUIL_CACHE_DIR", str(folder))
