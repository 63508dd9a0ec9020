"""From a path to its reader. A file is known by its first bytes, whatever its name."""

import gzip
import re
import shutil
import sys
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from penchant.errors import PenchantError
from penchant.files.formats.delimited import read_delimited
from penchant.files.formats.structured import read_json, read_parquet
from penchant.files.formats.workbook import read_workbook
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import Workspace

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')


def read_file(workspace: Workspace, path: Path, options: ReadOptions) -> Source:
    """Read a file, or standard input for "-"."""
    try:
        path = _unpack(workspace, path)
    except (EOFError, RuntimeError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise PenchantError(f"{path} cannot be unpacked: {error}.") from None
    except OSError as error:
        raise PenchantError(f"{path} cannot be read: {error.strerror}.") from None
    magic = _magic(path)
    if magic == b"PAR1":
        # DuckDB takes a path for a pattern, so it gets one without the user's * or [.
        (link := workspace.folder / "parquet").symlink_to(path.resolve())
        return read_parquet(workspace, link)
    if magic in (b"PK\3\4", _OLD_WORKBOOK):
        return read_workbook(workspace, path, options)
    text = _decode(path, workspace.folder / "text", options.encoding)
    with text.open(encoding="utf-8") as file:
        start = file.read(4096)
    if start.count("\0") > len(start) / 5:
        raise PenchantError("The file is not text in UTF-8. If it is UTF-16, add --encoding utf-16-le.")
    return (
        read_json(workspace, text) if _JSON_START.match(start) else read_delimited(workspace, text, options)
    )


def _unpack(workspace: Workspace, path: Path) -> Path:
    if str(path) == "-":
        path = _save(sys.stdin.buffer, workspace.folder / "piped")
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = _save(pipe, workspace.folder / "piped")
    if _magic(path).startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            path = _save(packed, workspace.folder / "gunzipped")
    if _magic(path) == b"PK\3\4":
        with zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                with archive.open(_only_member(archive)) as member:
                    path = _save(member, workspace.folder / "unzipped")
    return path


def _only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files to an archive.
    names = [one for one in archive.namelist() if one[-1:] != "/" and PurePosixPath(one).name[:1] != "."]
    if len(names) != 1:
        raise PenchantError(f"The zip holds {len(names)} files {names[:10]}. Unpack it, and import one.")
    return names[0]


def _save(source: IO[bytes] | gzip.GzipFile, path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _decode(path: Path, target: Path, encoding: str) -> Path:
    try:
        with path.open(encoding=encoding, newline="") as source, target.open("wb") as copy:
            while chunk := source.read(1 << 20):
                copy.write((chunk if copy.tell() else chunk.removeprefix("\ufeff")).encode())
    except LookupError:
        raise PenchantError(f"--encoding {encoding} is not known. Try cp1252, latin-1 or utf-16.") from None
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f", near {repr(error.object[max(error.start - 20, 0) : error.end + 20])[1:]}"
        raise PenchantError(
            f"The file is not {encoding} text{near}. Name its encoding with --encoding: cp1252 or latin-1 "
            "for most older Western files, utf-16 for a spreadsheet's Unicode text."
        ) from None
    return target
