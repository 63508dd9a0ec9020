"""The names of libraries that the code uses although they are private or undocumented.

Each has to exist, its library has an upper bound, and the test file that is named with it shows it at work.
An override of a method that has gone would otherwise never run, and nothing would say so.
"""

import ast
from pkgutil import resolve_name

import pytest

from tests.support.repository import ROOT, SOURCE_FOLDERS, declared

HTTP = "uvicorn.protocols.http"
# By the file that tests their use, and then by module or class.
PRIVATE_NAMES = {
    "test_routing.py": {
        "fastapi.applications:FastAPI": "build_middleware_stack user_middleware exception_handlers router",
        "fastapi.datastructures:DefaultPlaceholder": "value",
        "fastapi.params": "Body Depends Param Path Query",
        "fastapi.routing:APIRouter": "add_api_route lifespan lifespan_context",
        "fastapi.routing:APIRoute": "path_format",
        "starlette.applications:Starlette": "__call__ middleware_stack",
        "starlette.routing:Mount": "matches",
    },
    "test_floods.py": {
        f"{HTTP}.flow_control": "HIGH_WATER_LIMIT",
        f"{HTTP}.flow_control:FlowControl": (
            "pause_reading resume_reading pause_writing resume_writing read_paused write_paused"
        ),
        f"{HTTP}.httptools_impl": "STATUS_LINE",
        f"{HTTP}.httptools_impl:HttpToolsProtocol": (
            "_start_asgi_task on_headers_complete on_body on_message_complete on_response_complete "
            "cycle flow headers loop parser pipeline scope transport url"
        ),
        f"{HTTP}.httptools_impl:RequestResponseCycle": (
            "body keep_alive message_event more_body response_complete response_started scope "
            "waiting_for_100_continue"
        ),
    },
    "test_serve.py": {"uvicorn:Server": "startup shutdown"},
    "test_kernel_cache.py": {
        "numba.core.base:BaseContext": "refresh",
        "numba.core.caching:Cache": "cache_path load_overload save_overload",
        "numba.core.codegen:CPUCodegen": "magic_tuple",
        "numba.core.codegen:CodeLibrary": "has_dynamic_globals",
        "numba.core.compiler:CompileResult": "_rebuild _reduce library target_context",
        "numba.core.dispatcher:Dispatcher": "_cache targetoptions",
        "numba.core.serialize": "dumps",
        "numba.core.types.containers": "BaseTuple",
    },
    "test_vectors.py": {
        "numba.core.base:BaseContext": "make_array",
        "numba.core.cgutils": "get_or_insert_function",
        "numba.core.types": "Type",
    },
    "test_faults.py": {
        "psycopg:Connection": "wait",
        "psycopg.abc": "PQGen",
        "psycopg.errors": "_WaitTimeout",
    },
}
OWNERS = [(owner, names.split()) for group in PRIVATE_NAMES.values() for owner, names in group.items()]
INTERNAL_PACKAGES = ("numba.core.", "uvicorn.", "fastapi.dependencies.", "sqlalchemy.util.")


def names_of(owner):
    """Return its attributes. For a class, those that its methods use on an instance count too."""
    methods = [one for base in getattr(owner, "__mro__", ()) for one in vars(base).values()]
    used = {name for one in methods if hasattr(one, "__code__") for name in one.__code__.co_names}
    return {*dir(owner), *used}


@pytest.mark.parametrize(("owner", "names"), OWNERS, ids=[owner for owner, _ in OWNERS])
def test_the_names_exist_and_their_library_has_an_upper_bound(owner, names):
    assert set(names) - names_of(resolve_name(owner)) == set()
    library = owner.replace(":", ".").partition(".")[0]
    assert "<" in {bound.operator for bound in declared()[library]}


def test_the_files_that_show_them_at_work_exist():
    assert [name for name in PRIVATE_NAMES if not any((ROOT / "tests").rglob(name))] == []


def test_the_code_uses_no_private_name_that_is_not_listed():
    files = [file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    # Python's own, in os, sys and named tuples.
    known = {"_exit", "_getframe", "_asdict", "_field_defaults", "_fields", "_make", "_replace"}
    known |= {name for _, names in OWNERS for name in names}
    listed = {owner.replace(":", ".") for owner, _ in OWNERS}
    listed |= {f"{owner}.{name}" for owner, names in OWNERS for name in names}
    attributes, imports = set(), set()
    for node in nodes:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Name(name, ast.Store()):
                known.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                known.add(name)
            case ast.Attribute(_, name) if name.startswith("_") and not name.endswith("__"):
                attributes.add(name)
            case ast.ImportFrom(module, aliases, 0) if not module.startswith(("penchant", "__future__")):
                imports |= {f"{module}.{alias.name}" for alias in aliases}
    assert attributes - known == set()
    assert {one for one in imports if one.startswith(INTERNAL_PACKAGES) or "._" in one} - listed == set()
