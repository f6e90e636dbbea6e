"""`help()` is the reference: each public name has a numpydoc docstring with an example."""

import contextlib
import functools
import inspect
from operator import attrgetter

import pytest
from numpydoc.docscrape import NumpyDocString

import seuil


def public():
    for module in seuil, seuil.dvf:
        for name in module.__all__:
            if not inspect.ismodule(value := getattr(module, name)):
                yield f"{module.__name__}.{name}", value


def members():
    for title, value in public():
        for name in dir(value) if inspect.isclass(value) else ():
            owners = [c for c in value.__mro__ if name in vars(c)]
            if name[0] != "_" and owners and owners[0].__module__.startswith("seuil"):
                member = vars(owners[0])[name]
                if not name.startswith("set_") or not name.endswith("_request"):
                    yield f"{title}.{name}", getattr(member, "__func__", member), value, name


MEMBERS = list(members())


def faults(function, docstring):
    sections = NumpyDocString(docstring or "")
    named = {n.strip(" *") for found in sections["Parameters"] for n in found.name.split(",")}
    found = [] if sections["Summary"] != [""] and sections["Examples"] else ["summary or example"]
    if function is not None:
        signature = inspect.signature(function)
        wanted = {name for name in signature.parameters if name not in ("self", "cls")}
        found += [f"parameter {name}" for name in sorted(wanted ^ named)]
        gives = inspect.isfunction(function) and signature.return_annotation not in (None, "None")
        found += ["Returns"] * (gives and not sections["Returns"])
    return found


@pytest.mark.parametrize(("title", "value"), list(public()), ids=[title for title, _ in public()])
def test_functions_and_classes_are_documented(title, value):
    built_by_users = inspect.isclass(value) and (
        issubclass(value, seuil.Goal) or hasattr(value, "get_params")
    )
    described = value if inspect.isfunction(value) or built_by_users else None
    assert faults(described, inspect.getdoc(value)) == []


def exists(name, *scopes):
    for scope in scopes:
        with contextlib.suppress(AttributeError):
            return attrgetter(name.removeprefix("seuil."))(scope) is not None
    return False


def see_also(value):
    entries = NumpyDocString(inspect.getdoc(value) or "")["See Also"]
    return [name for names, _ in entries for name, _ in names]


@pytest.mark.parametrize(("title", "value"), list(public()), ids=[title for title, _ in public()])
def test_see_also_names_other_public_objects(title, value):
    assert see_also(value)
    methods = [member for _, member, owner, _ in MEMBERS if owner is value]
    names = [
        name for each in (value, *filter(inspect.isfunction, methods)) for name in see_also(each)
    ]
    assert [name for name in names if not exists(name, value, seuil, seuil.dvf)] == []


def test_methods_and_properties_are_documented():
    found = {}
    for title, member, owner, name in MEMBERS:
        inherited = (vars(c)[name].__doc__ for c in owner.__mro__ if name in vars(c))
        docstring = inspect.cleandoc(member.__doc__ or next(filter(None, inherited), ""))
        if ":meta private:" in docstring:  # for other modules, and not in the manual
            continue
        if isinstance(member, property | functools.cached_property):
            found[title] = [] if docstring else ["summary"]
        elif inspect.isfunction(member):
            found[title] = faults(member, docstring)
    assert {title: missing for title, missing in found.items() if missing} == {}
