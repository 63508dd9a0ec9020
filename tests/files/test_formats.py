import gzip
import io
import json
import signal
import threading
import zipfile
from datetime import datetime
from pathlib import Path

import duckdb
import openpyxl
import pytest

from penchant.errors import PenchantError
from penchant.files.workspace import open_workspace

CLEAN = "user,item,rating\nann,007,4.5\nZoë,7,3\nann,dune,1\n"
EXPECTED = {("ann", "007"): 4.5, ("Zoë", "7"): 3, ("ann", "dune"): 1}
ROWS = [line.split(",") for line in CLEAN.splitlines()]
BODY = CLEAN.partition("\n")[2]
RECORDS = [
    {"user": "ann", "item": "007", "rating": 4.5},
    {"rating": 3, "item": 7, "user": "Zoë", "more": {"a": [1]}},
    {"user": "ann", "item": "dune", "rating": "1"},
]


def spell(cell, delimiter=",", end="\n", rows=ROWS):
    return "".join(delimiter.join(map(cell.format, row)) + end for row in rows)


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def open_document():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in ROWS)
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="a">{rows}</table:table>',
    }
    return zipped(**parts)


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "tabs": spell("{}", "\t"),
    "bars": spell("{}", "|"),
    "colons without a header": spell("{}", "::", rows=ROWS[1:]),
    "aligned with spaces": spell("{:>8}", " "),
    "spaces and quotes": spell('"{}"', " "),
    "no header": BODY,
    "no header, decimal commas": BODY.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + spell('"{}"', ";", "\r\n"),
    "old Mac": spell("{}", end="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "padding": spell(" {}\xa0 "),
    "padding around quotes": spell(' "{}" '),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing delimiter": spell("{}", end=",\n"),
    "trailing delimiter, no header": spell("{}", end=",\n", rows=ROWS[1:]),
    "title": 'Ratings by user, "all\nExported,2024,\n\n' + CLEAN,
    "title without a header": "My ratings\n\n" + BODY,
    "joined files": CLEAN.replace("Zoë", "user,item,rating\nZoë"),
    "other names": "Stars (1-5),note,User-ID,movie_id\n4.5,,ann,007\n3,x,Zoë,7\n1e0,,ann,dune\n",
    "an id beside a title": "userId,title,ISBN,score\nann,a,007,4.5\nZoë,b,7,3\nann,c,dune,1\n",
    "line break in a cell": 'user,item,rating,review\nann,007,4.5,"a\r\n""b"","\nZoë,7,3,\nann,dune,1,\n',
    "backslash escapes": 'user,item,rating,review\nann,007,4.5,"a \\"b\\" c"\nZoë,7,3,\nann,dune,1,\n',
    "tabs with loose quotes": 'user\titem\trating\tx\nann\t007\t4.5\t"a\nZoë\t7\t3\t"b" c\nann\tdune\t1\t\n',
    "a second sheet": workbook(notes=[["Read me"]], data=ROWS),
    "ods": open_document(),
    "xls": Path(__file__).with_name("ratings.xls"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a/r.csv": CLEAN, "__MACOSX/a/._r.csv": "x"}),
    "JSON": json.dumps(RECORDS, indent=2),
    "JSON in a wrapper": json.dumps({"$count": 3, "ratings": RECORDS}),
    "JSON Lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "JSON objects in a row": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "workbook": workbook(
        a=[["Ratings"], [], *([None, *record] for record in [ROWS[0], ROWS[1], ["Zoë", 7, 3], ROWS[3]])]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_clean_result(read, name):
    read(SAME[name])
    assert read.values() == EXPECTED


REFUSED = {
    "empty": ("", "no rows"),
    "deep JSON": ('[{"a":' + "[" * 5000 + "]" * 5000 + "}]", "nested too deeply"),
    "Latin-1": (CLEAN.encode("latin-1"), "--encoding"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding"),
    "UTF-16 without a mark": ("user,item,rating\na,b,3".encode("utf-16-le"), "--encoding"),
    "two ratings": ("user,item,rating,score\na,b,1,2\n", "'rating' or 'score'.*--rating"),
    "unknown names": ("who,what,rating\na,b,1\n", "'who', 'what', 'rating'.*\n.*--user COLUMN --item"),
    "many columns": ("1,2,3,4,5\n", "--wide"),
    "unquoted decimal comma": (CLEAN.replace("4.5", "4,5"), "line 2: it should have 3 cells, and has 4"),
    "open quote": (CLEAN.replace("Zoë", '"Zoë'), "opens on line 3"),
    "NUL": (CLEAN.replace("Zoë", "Zoë\0"), "line 3: .*control character"),
    "two files": (zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "cannot be unpacked"),
    "cut JSON": (json.dumps(RECORDS)[:-9], "damaged"),
    "cut Parquet": (b"PAR1" + bytes(40), "damaged"),
    "cut JSON Lines": ("\n\n".join(map(json.dumps, RECORDS))[:-9], "line 5: it is not a JSON object"),
    "an object for an id": ('[{"user": {"id": 1}, "item": 2, "rating": 3}]', "must be text or a number"),
    "true for a rating": ('[{"user": 1, "item": 2, "rating": true}]', "record 1: .* not a number"),
    "two sheets": (workbook(a=ROWS, b=ROWS), "--sheet: 'a', 'b'"),
    "an id that a sheet rounded": (workbook(a=[ROWS[0], ["a", 12345678901234567, 3]]), "row 2: .* rounded"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_unclear_is_refused_by_name(read, name):
    content, message = REFUSED[name]
    with pytest.raises(PenchantError, match=message):
        read(content)
    assert read.store.state().revision == 0


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (workbook(a=[["x"]], b=ROWS), {"sheet": "b"}),
        (spell("{}", "~"), {"delimiter": "~"}),
        ("Wer,was,wie\n" + BODY, {"columns": {"user": "wer", "item": "2", "rating": "wie"}}),
        (spell("{}", end=",x\n", rows=ROWS[1:]), {"columns": {"time": "none"}}),
        (CLEAN + "bob,a,99.0\nbob,b,n/a\nbob,c,\n", {"unrated": ["99", "N/A", ""]}),
    ],
)
def test_options_settle_the_rest(read, content, options):
    read(content, **options)
    assert read.values() == EXPECTED
    assert read.store.state().user_count == 2


@pytest.mark.parametrize(
    ("kind", "columns"), [("seen", {"user": "1", "item": "2"}), ("items", {"item": "1", "title": "2"})]
)
def test_a_first_row_of_words_is_not_lost_as_a_header(read, kind, columns):
    with pytest.raises(PenchantError, match="--header or --no-header"):
        read("ann,dune\nbob,heat\n", subject=kind, columns=columns)
    assert read("ann,dune\nbob,heat\n", subject=kind, columns=columns, header=False) == {"added": 2}


def test_an_id_in_a_list_is_not_taken_for_its_header(read):
    with pytest.raises(PenchantError, match="--no-header"):
        read("lamp\nbook\nvase\n", subject="items")


def test_ids_that_look_like_other_types_stay_as_written(read):
    ids = ["2024-1-2", "1e3", "1.10", "AB0E8400-E29B-41D4-A716-446655440000", "true", " a "]
    read(json.dumps([{"user": id, "item": 2**70, "rating": 3} for id in ids]))
    assert list(read.values()) == [(id, str(2**70)) for id in ids]


def test_only_a_whole_column_of_widened_ids_is_narrowed(read):
    read("user,item,rating\n7.0,1.0,3\n8.0,1.5,3\n")
    assert list(read.values()) == [("7", "1.0"), ("8", "1.5")]


def test_a_late_half_star_is_not_rounded(read):
    read("user,item,rating\n" + "".join(f"{n},a,4\n" for n in range(30_001)) + "007,a,3.5\n")
    values = read.values()
    assert (len(values), values["007", "a"], values["7", "a"]) == (30_002, 3.5, 4)


def test_parquet_keeps_the_meaning_of_its_types(read, tmp_path):
    row = "7.0::DOUBLE AS user, '007' AS item, 4.1::FLOAT AS rating, TIMESTAMP '2001-09-09 01:46:40' AS time"
    duckdb.connect().execute(f"COPY (SELECT {row}) TO '{tmp_path}/r.parquet'")
    read((tmp_path / "r.parquet").read_bytes())
    assert read.ratings() == {("7", "007"): (4.1, 10**12)}


def test_a_workbook_has_dates(read):
    read(workbook(a=[[*ROWS[0], "date"], [7, 8.0, 4, datetime(2001, 9, 9, 1, 46, 40)]]))
    assert read.ratings() == {("7", "8"): (4, 10**12)}


def test_an_interrupted_query_ends_like_any_interruption():
    def run_for_ever():
        with open_workspace() as space:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            space.run("SELECT sum(hash(range)) FROM range(1_000_000_000_000)")

    # A shell's background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    # Which of DuckDB's threads has the query is a matter of chance.
    for _ in range(8):
        with pytest.raises(KeyboardInterrupt):
            run_for_ever()
    signal.signal(signal.SIGINT, previous)


def test_duckdb_downloads_nothing():
    with open_workspace() as space:
        assert space.one("SELECT current_setting('autoinstall_known_extensions')") == (False,)


@pytest.mark.parametrize(
    "content",
    [
        "user,007,7,dune\nann,4.5,,1\nZoë,NA,3\n",
        'Survey\n\n;007;7;dune\nann;4,5;;"1"\n;;;\nZoë;;3;\n',
        "Books,,Films,\n007,7,dune,user\n4.5,,1,ann\n,3,,Zoë\n",
    ],
)
def test_a_matrix_is_unfolded(read, content):
    read(content, wide=True)
    assert read.values() == EXPECTED


def test_a_first_column_that_repeats_is_not_users(read):
    matrix = "1,-7.5,99\n\n1,99,8.25\n"
    with pytest.raises(PenchantError, match=r"not user ids.*--row-numbers.*--ignore 1"):
        read(matrix, wide=True)
    read(matrix, wide=True, row_numbers=True, ignore=["1"], unrated=["99"])
    assert read.values() == {("1", "1"): -7.5, ("2", "2"): 8.25}


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("name,1,2,3\nann,4,4,5\n", "--header or --no-header"),
        ("user,a,b\nann,4,4\nTotal,4,4\n\n", "last row is 'Total'"),
        ("user,a,Average\nann,4,4\n", "--ignore 'Average'"),
        ("movie,ann,bob\ndune,4,4\n", "'movie' seems to hold items.*--user 1"),
        ("user,a,a\nann,4,4\n", "2 columns are named 'a'"),
    ],
)
def test_a_doubtful_matrix_is_refused(read, matrix, message):
    with pytest.raises(PenchantError, match=message):
        read(matrix, wide=True)


def test_nan_in_parquet_is_a_missing_value(read, tmp_path):
    def parquet(user):
        query = f"SELECT unnest([1, {user}::DOUBLE]) AS user, 7 AS item, unnest([4, 'nan'::DOUBLE]) AS rating"
        duckdb.sql(query).write_parquet(str(path := tmp_path / "ratings.parquet"))
        return path

    with pytest.raises(PenchantError, match="row 2: the user is missing"):
        read(parquet("'nan'"))
    assert read(parquet(2), unrated=["NaN"]) == {"added": 1}
