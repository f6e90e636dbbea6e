from types import ModuleType

import pytest

import seuil
from seuil import dvf, presentation


@pytest.mark.parametrize("package", [seuil, dvf, presentation], ids=lambda p: p.__name__)
def test_every_listed_name_loads_and_no_submodule_hides_one(package):
    assert dir(package) == package.__all__ != []
    for _ in range(2):
        modules = {n for n in package.__all__ if isinstance(getattr(package, n), ModuleType)}
        assert modules <= {"dvf"}


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="'seuil' has no attribute 'evalute'"):
        _ = seuil.evalute
