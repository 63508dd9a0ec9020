import csv
from collections import Counter

import pytest

from penchant.errors import PenchantError
from penchant.files.options import Wording
from penchant.files.scales import choose_scale
from penchant.scale import Scale

MOMENT = 1_710_507_600_000  # 2024-03-15 13:00 UTC
MIDNIGHT = MOMENT - 13 * 3_600_000
TIMES = {
    "1710507600": MOMENT,
    "1710507600.25": MOMENT + 250,
    "1710507600123": MOMENT + 123,
    "1710507600123000": MOMENT + 123,
    "1710507600123000000": MOMENT + 123,
    "2024-03-15T13:00:00.123Z": MOMENT + 123,
    " 2024-03-15 13:00 ": MOMENT,
    "2024-03-15T18:30:00+05:30": MOMENT,
    "2024-03-15 14:00:00 +0100": MOMENT,
    "2024-03-15 13:00:00 UTC": MOMENT,
    "2024/3/15 1:00 PM": MOMENT,
    "2024-03-15": MIDNIGHT,
    "20240315": MIDNIGHT,
    "202403151300": MOMENT,
    "20240315130000": MOMENT,
    "45366,5416666667": MOMENT,
    "15/03/2024 13:00": MOMENT,
    "15.03.24": MIDNIGHT,
    "15-Mar-24": MIDNIGHT,
    "Mar 15, 2024 00:00,": MIDNIGHT,
    "March 15, 2024 1:00 PM": MOMENT,
    "": None,
    "NULL": None,
}


def test_ids_lose_single_quotes_only_if_all_have_them(read):
    read("user,item,rating\n'ann','tis',4\n'o''hara',dune,3\n")
    read("user,item,rating\n'ann',up,4\n'@bob',up,3\nNULL,up,2\n", skip_bad=True)
    assert read.values() == {("ann", "'tis'"): 4, ("o'hara", "dune"): 3, ("ann", "up"): 4, ("@bob", "up"): 3}


def dated(*times):
    return "user;item;rating;time\n" + "".join(f"ann;{n};4;{time}\n" for n, time in enumerate(times))


def moments(read):
    return [at for _, at in read.ratings().values()]


def test_times_are_read_as_people_write_them(read):
    read(dated(*TIMES))
    assert dict(zip(TIMES, moments(read), strict=True)) == TIMES


def test_one_clear_date_settles_the_column(read):
    read(dated("3/15/2024 1:00:00 PM", "3/1/2024"))
    assert moments(read) == [MOMENT, MIDNIGHT - 14 * 86_400_000]


@pytest.mark.parametrize("times", [["01/03/2024"], ["15/03/2024", "03/15/2024"]])
def test_day_and_month_are_never_guessed(read, times):
    with pytest.raises(PenchantError, match=f"{times[0]}.*--day-first or --month-first"):
        read(dated(*times))


def test_a_short_year_between_dashes_is_never_guessed(read):
    with pytest.raises(PenchantError, match="'15-03-24', the year could be first or last"):
        read(dated("15-03-24"))
    with pytest.raises(PenchantError, match="'24/03/15', the year could be first or last"):
        read(dated("24/03/15", "24/04/01"))
    read(dated("15-03-24"), day_first=True)
    assert moments(read) == [MIDNIGHT]


def test_the_order_and_the_zone_can_be_given(read):
    read(
        dated("01/03/2024 01:00", "2024-03-15 14:00", "2024-03-15T13:00Z"),
        day_first=True,
        timezone="Europe/Paris",
    )
    assert moments(read) == [MIDNIGHT - 14 * 86_400_000, MOMENT, MOMENT]


BAD = {
    ",a,3,": "user is missing",
    "a,b,,": "rating is missing",
    "a,b,NaN,": "not a number",
    "a,b,1e999,": "not a number",
    "a,b,0_4,": "not a number",
    "a,b,99,": "outside the scale 1..5",
    "a\x1b[0m,b,3,": "control character",
    f"a,{'é' * 257},3,": "longer than 256",
    "NULL,b,3,": "lost or rounded",
    "a,9.78014E+12,3,": "lost or rounded",
    "a,b,3,2999-01-01": "in the future",
    "a,b,3,1969-01-01": "before 1970",
    "a,b,3,infinity": "not a date",
    "a,b,3,31/02/2024": "not a date",
    "a,b,3,7": "not a date",
    "a,b,3,,x": "4 cells, and has 5",
    '"a"b,c,3,': "quote",
    "=cmd(),b,x,": "not a number",
}
MIXED = 'user,item,rating,time\n\nann,dune,4,\nbob,"dune",5,"\n"\n' + "\n".join(BAD)


def test_bad_rows_stop_the_import_and_are_named_by_line(read):
    with pytest.raises(PenchantError, match=f"{len(BAD)} bad rows") as error:
        read(MIXED)
    assert "line 6: the user is missing\n  line 7: the rating is missing" in str(error.value)
    assert read.store.state().revision == 0


def test_skipped_rows_go_to_a_new_file(read, tmp_path):
    (tmp_path / "rejects.csv").write_text("mine")
    read(MIXED, skip_bad=True)
    assert read.values() == {("ann", "dune"): 4, ("bob", "dune"): 5}
    assert list(read.items()) == ["dune"]
    assert (tmp_path / "rejects.csv").read_text() == "mine"
    rejects = list(csv.DictReader((tmp_path / "rejects-2.csv").read_text().splitlines()))
    for line, (row, cause) in enumerate(zip(rejects, BAD.values(), strict=True), 6):
        assert row["rejected_line"] == str(line)
        assert cause in row["rejected_because"]
    assert rejects[-2]["user"] == '"a"b,c,3,'
    assert rejects[-1]["user"] == "'=cmd()"


def test_a_repeated_pair_keeps_the_newest_or_the_last(read):
    read("a,x,1,2024-02-01\na,x,2,2024-01-01\nb,x,3,2024-01-01\n b ,x,4,2024-01-01\nc,x,5,\nc,x,1,\n")
    assert read.values() == {("a", "x"): 1, ("b", "x"): 4, ("c", "x"): 1}
    assert any(line.startswith("Repeated pairs: 3") for line in read.said)


STARS = dict.fromkeys(range(1, 6), 1000)
TENS = dict.fromkeys(range(1, 11), 10_000)


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        (STARS, "1..5"),
        ({1: 3}, "1..5"),
        ({0: 9, 1: 3}, "0..1"),
        (STARS | {0.5: 1}, "0.5..5"),
        (STARS | {0: 900}, "0..5"),
        (STARS | {99: 1}, "1..5"),
        (STARS | {99: 90_000}, "1..5"),
        (STARS | {-1: 900}, "1..5"),
        (STARS | {10: 1}, "1..5"),
        (Counter([4, 5, 99]), "1..5"),
        (Counter([1, 1, 1, 5]), "1..5"),
        (Counter([5, 5, 10]), "1..10"),
        (TENS | {0: 12}, "0..10"),
        (TENS | {11: 1}, "1..10"),
        ({-9.5: 50, 3: 50, 8: 50, 99: 70}, "-10..10"),
        (Counter(range(101)), "0..100"),
        (Counter([5, 60, 80, 100]), "0..100"),
    ],
)
def test_the_scale_is_the_narrowest_that_fits_all_but_strays(counts, scale):
    assert str(choose_scale(counts, Wording())) == scale


def test_values_that_fit_no_usual_scale_ask_for_one():
    with pytest.raises(PenchantError, match=r"200 to 900.*--scale"):
        choose_scale({200: 1, 900: 1}, Wording())


@pytest.mark.parametrize("values", [(-1, 1), range(-3, 4), range(1, 8), range(21)])
def test_values_far_below_the_top_of_a_usual_scale_ask_for_their_own(values):
    with pytest.raises(PenchantError, match="--scale"):
        choose_scale(dict.fromkeys(values, 100), Wording())


ZEROS = "".join(f"ann,{n},{rating}\n" for n, rating in enumerate([0, 0, 0, 7, 8, 10]))


@pytest.mark.parametrize(
    ("option", "count", "scale"), [({"unrated": ["0"]}, 3, "1..10"), ({"scale": Scale(0, 10)}, 6, "0..10")]
)
def test_common_zeros_need_a_decision(read, option, count, scale):
    with pytest.raises(PenchantError, match=r"--unrated 0.*--scale 0\.\.10"):
        read(ZEROS)
    assert read(ZEROS, **option) == {"added": count}
    assert str(read.store.state().scale) == scale


def test_later_imports_are_held_to_the_stored_scale(read):
    read("ann,dune,4\n")
    with pytest.raises(PenchantError, match=r"outside the scale 1\.\.5"):
        read("bob,dune,8\n")
    with pytest.raises(PenchantError, match="penchant scale"):
        read("bob,dune,8\n", scale=Scale(1, 10))
