"""pyproject.toml against the code. `make test-package` runs tests on the lower bounds."""

import ast
import sys
from importlib.metadata import packages_distributions

from packaging.utils import canonicalize_name

from tests.package.test_lower_bounds import TESTS, places_of
from tests.support.repository import ROOT, SOURCE_FOLDERS, declared, pinned


def importers():
    """Return the source files that import each library, by its top-level module."""
    found = {}
    for file in (file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                for alias in node.names:
                    module = getattr(node, "module", alias.name).partition(".")[0]
                    found.setdefault(module, set()).add(str(file.relative_to(ROOT)))
    return {
        name: files for name, files in found.items() if name not in {"penchant", *sys.stdlib_module_names}
    }


def test_every_library_that_is_imported_is_declared():
    providers, names = packages_distributions(), declared().keys()
    assert {one for one in importers() if not names & set(map(canonicalize_name, providers[one]))} == set()


def test_every_library_has_a_lower_bound_and_its_pinned_version_is_allowed():
    versions = pinned()
    for name, allowed in declared().items():
        assert ">=" in {bound.operator for bound in allowed}, name
        assert versions[name] in allowed, name


def test_the_tests_chosen_for_the_lower_bounds_exist():
    assert [name for name in TESTS if not places_of(name)] == []


def test_numba_is_extended_only_where_the_kernels_fingerprints_see_it():
    files = importers()
    assert files["numba"] | files["llvmlite"] == {
        "penchant/model/kernels/vectors.py",
        "penchant/kernel_cache.py",
    }
