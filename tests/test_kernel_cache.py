"""What a new process takes from the kernels that an earlier one compiled."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.accounts import (
    ACCOUNT,
    IS_ROOT,
    folder_of_account,
    homeless_env,
    make_read_only,
    python_of_account,
)
from tests.support.repository import ROOT, copy_source

PARTS = """
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from penchant.model.kernels.vectors import inlined

NUMBER = 1
ATTRIBUTE = 1
TABLE = np.full(2000, 1)
FAR = 1

class Kind(IntEnum):
    first = 1

class Pair(NamedTuple):
    left: int
    right: int

@inlined
def step(): return 1

@inlined
def far(): return FAR

@inlined
def optional(value=1): return value

@inlined
def same(): return 1
"""
KERNELS = """
import numpy as np
import parts
from parts import NUMBER, TABLE, Kind, far, optional, same, step
from penchant.model.kernels.vectors import dot, kernel

@kernel
def callee(given): return step()
@kernel
def constant(given): return NUMBER
@kernel
def constant_of_callee(given): return far()
@kernel
def attribute(given): return parts.ATTRIBUTE
@kernel
def array(given): return TABLE[1000]
@kernel
def enum(given): return Kind.first.value
@kernel
def default(given): return optional()
@kernel
def field_order(given): return given.left
@kernel
def vector(given): return dot(given, 0, given, 0, 16)
@kernel
def untouched(given): return same()
"""
# Each turns its kernel's 1 into a 22, from another file. Python would miss an edit that kept a file's size.
EDITS = {
    "callee": ("step(): return 1", "step(): return 22"),
    "constant": ("NUMBER = 1", "NUMBER = 22"),
    "constant_of_callee": ("FAR = 1", "FAR = 22"),
    "attribute": ("ATTRIBUTE = 1", "ATTRIBUTE = 22"),
    "array": ("np.full(2000, 1)", "np.full(2000, 1); TABLE[1000] = 22"),
    "enum": ("first = 1", "first = 22"),
    "default": ("value=1", "value=22"),
    "field_order": ("left: int\n    right: int", "right: int\n    left: int"),
}
CALLS = """
given = {"field_order": parts.Pair(1, 22), "vector": np.full(16, 3, np.float32)}
chosen = {name: getattr(kernels, name) for name in sys.argv[1:]}
results = {name: kernel(given.get(name)) for name, kernel in chosen.items()}
print(json.dumps([results, [name for name, kernel in chosen.items() if kernel.stats.cache_misses]]))
"""


class Program:
    """A copy of Penchant with the kernels above. `compiled` names those that the last run had to compile."""

    def __init__(self, folder):
        self.source = copy_source(folder / "source")
        self.temporary = folder_of_account(folder / "tmp")
        self.python = [sys.executable]
        self.env = homeless_env(self.source, TMPDIR=self.temporary)
        (self.source / "parts.py").write_text(PARTS)
        (self.source / "kernels.py").write_text(KERNELS)

    def run(self, *names, first=""):
        script = f"import json, sys, numpy as np, parts, kernels\n{first}\n{CALLS}"
        done = subprocess.run(
            [*self.python, "-c", script, *names],
            env=self.env,
            cwd=self.source,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        self.warnings = done.stderr
        results, self.compiled = json.loads(done.stdout)
        return results

    def edit(self, file, old, new):
        text = (self.source / file).read_text()
        assert text.count(old) == 1
        (self.source / file).write_text(text.replace(old, new))

    def confine(self):
        make_read_only(self.source)
        self.python = python_of_account()

    def files(self, name):
        return sorted(self.source.parent.rglob(f"*{name}-*.nb[ic]"))


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)


def test_an_edit_in_any_file_compiles_the_kernels_that_it_changes_and_no_other(program):
    assert program.run(*EDITS, "untouched") == dict.fromkeys([*EDITS, "untouched"], 1)
    for old, new in EDITS.values():
        program.edit("parts.py", old, new)
    program.edit("parts.py", "def same():", "def same():  # A comment, and a line that moves.\n\n   ")
    assert program.run(*EDITS, "untouched") == dict.fromkeys(EDITS, 22) | {"untouched": 1}
    assert program.compiled == list(EDITS)


def test_an_edit_to_an_operator_reaches_a_cache_in_a_chosen_folder(program, tmp_path):
    program.env["NUMBA_CACHE_DIR"] = str(tmp_path / "chosen")
    assert program.run("vector") == {"vector": 16 * 3 * 3}
    assert all(file.is_relative_to(tmp_path / "chosen") for file in program.files("vector"))
    program.edit("penchant/model/kernels/vectors.py", 'operator.mul, "fmul")', 'operator.mul,  "fadd")')
    assert program.run("vector") == {"vector": 16 * (3 + 3)}


def test_what_numbas_own_cache_holds_from_before_an_upgrade_is_not_used(program):
    assert program.run("callee", first="kernels.callee.enable_caching()") == {"callee": 1}
    assert {file.suffix for file in program.files("callee")} == {".nbi", ".nbc"}
    program.edit("parts.py", *EDITS["callee"])
    assert program.run("callee") == {"callee": 22}


def test_an_upgrade_under_a_running_process_does_not_pass_old_code_off_as_new(program):
    upgrade = "open('kernels.py', 'a').write('NUMBER = 22'); open('parts.py', 'a').write('FAR = 22')"
    names = ["constant", "constant_of_callee"]
    assert program.run(*names, first=upgrade) == dict.fromkeys(names, 1)
    assert program.run(*names) == dict.fromkeys(names, 22)


def test_a_damaged_file_is_compiled_again_and_replaced(program):
    def flip(content):
        at = content.index(b"\x7fELF") + 100
        return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]

    damage = {
        "constant": lambda content: b"",
        "attribute": lambda content: content[: len(content) // 2],
        "untouched": flip,
        "field_order": lambda content: program.files("vector")[0].read_bytes(),
    }
    sound = program.run(*damage, "vector")
    for name, change in damage.items():
        file = program.files(name)[0]
        file.write_bytes(change(file.read_bytes()))
    assert (program.run(*damage, "vector"), program.compiled) == (sound, list(damage))
    assert (program.run(*damage, "vector"), program.compiled) == (sound, [])


def test_the_oldest_files_make_room(program):
    from penchant.kernel_cache import MAX_BYTES

    folder = program.source / "penchant/__pycache__/kernels"
    folder.mkdir(parents=True, exist_ok=True)
    for day in range(1, 7):
        with (folder / f"old-{day}.nbc").open("wb") as file:
            file.truncate(MAX_BYTES // 4)
        os.utime(file.name, (day * 86400, day * 86400))
    program.run("untouched")
    assert [file.stem for file in program.files("old")] == ["old-4", "old-5", "old-6"]
    assert program.files("untouched")


def test_an_account_with_no_home_reads_the_installs_kernels_and_keeps_its_own(program):
    program.run("untouched")
    program.confine()
    assert program.run("untouched", "constant") == {"untouched": 1, "constant": 1}
    assert (program.compiled, program.warnings) == (["constant"], "")
    [file] = program.files("constant")
    assert file.is_relative_to(program.temporary)
    assert (file.stat().st_mode | file.parent.stat().st_mode) & 0o022 == 0
    program.run("untouched", "constant")
    assert program.compiled == []


def test_a_file_that_another_account_could_have_written_is_not_loaded(program):
    program.confine()
    names = ["constant", "attribute", "enum", "field_order", "untouched"]
    program.run(*names)
    writable, linked, pipe, foreign, _ = (program.files(name)[0] for name in names)
    writable.chmod(0o666)
    linked.symlink_to(shutil.move(linked, program.temporary / "elsewhere"))
    pipe.unlink()
    os.mkfifo(pipe)
    if IS_ROOT:
        os.chown(foreign, ACCOUNT + 1, -1)
    program.run(*names)
    assert program.compiled == names[: 4 if IS_ROOT else 3]


def test_with_no_safe_folder_kernels_run_from_memory(program):
    program.confine()
    taken = program.temporary / f"penchant-kernels-{ACCOUNT}"
    taken.mkdir()
    taken.chmod(0o777)
    assert program.run("untouched") == {"untouched": 1}
    assert "NUMBA_CACHE_DIR" in program.warnings
    assert not any(taken.iterdir())


def test_penchants_own_kernels_have_the_same_fingerprints_in_every_process():
    script = """
import sys, trainer.warm_up
from numba.extending import is_jitted
from penchant.kernel_cache import fingerprint
ours = [module for name, module in sorted(sys.modules.items()) if name.startswith(("penchant.", "trainer."))]
for kernel in (value for module in ours for value in vars(module).values() if is_jitted(value)):
    print(kernel.__name__, fingerprint(kernel))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=homeless_env(ROOT, PYTHONHASHSEED=seed))
        for seed in (1, 2)
    )
    assert b"dot " in first
    assert first.splitlines() == second.splitlines()
