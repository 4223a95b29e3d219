"""Tables as people save them read like the clean one, from a file and from a feed."""

import io
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from powersim import InputError
from powersim.formats.tables import layout, lines, reader
from powersim.formats.tables.cells import parse_number
from powersim.formats.tables.names import distinct_names, locate_one, match
from wam.recordings import ReadOptions, answer_rows, load_recordings, write_predictions

CLEAN = "t,dw_1,p\n0,0,1200.5\n0.01,-0.002,1300.25\n0.02,0.0035,1250\n0.03,1e-05,1251\n"
VALUES = [[0, 1200.5], [-0.002, 1300.25], [0.0035, 1250], [1e-5, 1251]]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "capitals": CLEAN.upper(),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "a point left in an exponent": GERMAN.replace("1e-05", "1.0e-05"),
    "quoted decimal commas": each_line(
        lambda line: ",".join('"' + c.replace(".", ",") + '"' for c in line.split(","))
    ),
    "thousands": GERMAN.replace("1200", "1.200").replace("1300", "1\u00a0300"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line(lambda line: "".join(f"{cell:>10}" for cell in line.split(","))),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "text column": each_line(lambda line: line + (",site" if line == HEADER else ",North 7")),
    "title": "Export of 3 March 2024, by the control room\n\n" + CLEAN,
    "padded title": "Results,,\n" + CLEAN,
    "notes": "Station,North\nRate,100\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "commented header": "# made by a script\n# " + CLEAN,
    "units": f"{HEADER}\ns,p.u.,MW\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,-\n{BODY}",
    "a date among the units": f"{HEADER}\n12/31/1899,p.u.,MW\n{BODY}",
    "groups": ",speed,power\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "repeated header": CLEAN.replace("0.02,", f"{HEADER}\n0.02,"),
    "totals": CLEAN + "Total,0.0015,5001.75\n",
    "cut short": CLEAN + "0.04,0.0",
    "cut in the last field": CLEAN + "0.04,0.001,12",
    "single quotes": each_line(lambda line: "'" + line.replace(",", "','") + "'"),
    "names with spaces in single quotes": "'Time' 'dw 1' 'p '\n" + BODY.replace(",", " "),
    "names with spaces in aligned columns": "Time   dw 1   p\n" + BODY.replace(",", "   "),
    "units after spaces": "Time (s) dw_1 p\n" + BODY.replace(",", " "),
    "a title above spaces": "Results of the third run\n" + CLEAN.replace(",", " "),
    "typographic minus": CLEAN.replace("-0.002", "\u22120.002"),
    "milliseconds": CLEAN.replace("t,", "Time [ms],")
    .replace("\n0.0", "\n")
    .replace("\n1,", "\n10,")
    .replace("\n2,", "\n20,")
    .replace("\n3,", "\n30,"),
}


def load(tmp_path, text, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return load_recordings(path, ReadOptions(**options))[0]


def feed(text, channels, rate, /, **options):
    out = io.StringIO()
    source = io.TextIOWrapper(io.BytesIO(text.encode()))
    answer_rows(source, out, channels, rate, 1, channels, lambda sample: sample, ReadOptions(**options))
    return out.getvalue()


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_like_the_clean_table(tmp_path, text):
    recording = load(tmp_path, text).select(["dw_1", "p"])
    assert recording.rate == 100
    np.testing.assert_allclose(recording.t, [0, 0.01, 0.02, 0.03])
    np.testing.assert_allclose(recording.values, VALUES, rtol=1e-15)
    write_predictions(tmp_path / "out.csv", recording, 1, recording.channels, recording.values)
    assert (
        (tmp_path / "out.csv").read_text()
        == feed(text, ["dw_1", "p"], 100)
        == feed(CLEAN, ["dw_1", "p"], 100)
    )


def test_decimal_commas_that_first_show_far_down(tmp_path):
    text = "t;a\n" + "".join(f"{k};0\n" for k in range(600)) + "600;1,5\n"
    assert load(tmp_path, text).values[-1] == 1.5
    assert feed(text, ["a"], 1).endswith("601,1.5\n")


@pytest.mark.parametrize(
    ("stamps", "origin"),
    [
        (["2024-01-31 23:59:59.5", "2024-02-01 00:00:00", "2024-02-01 00:00:00.5"], True),
        (["31/01/2024 23:59:59.5", "01/02/2024 00:00:00", "01/02/2024 00:00:00.5"], True),
        (["1/31/24 11:59:59.5 PM", "2/1/24 12:00:00 AM", "2/1/24 12:00:00.5 AM"], True),
        (["31.01.2024 23:59:59,500", "01.02.2024 00:00:00,000", "01.02.2024 00:00:00,500"], True),
        (["31-Jan-2024 23:59:59.5", "01-Feb-2024 00:00:00", "01-Feb-2024 00:00:00.5"], True),
        (["2024-03-31T01:59:59.5+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:00:00.5+02:00"], None),
        (["31-gen-2024 23:59:59.5", "01-févr.-2024 00:00:00", "1. Februar 2024 00:00:00.5"], True),
        (["01/02/2024 23:59:59.5", "02/02/2024 00:00:00", "02/02/2024 00:00:00.5"], None),
        (["2016-12-31T23:59:60.0Z", "2016-12-31T23:59:60.5Z", "2017-01-01T00:00:00.0Z"], None),
        (["2024-01-31 23:59:59.5", "2024-01-31 23:59:60.0", "2024-02-01 00:00:00.5"], True),
        (["59:59.5", "00:00.0", "00:00.5"], False),
        (["637635816000000000", "637635816005000000", "637635816010000000"], False),
        (["132724584000000000", "132724584005000000", "132724584010000000"], False),
        (["23:59:59.5", "00:00:00.0", "00:00:00.5"], False),
        (["01/02/2024 10:00:00.0", "01/02/2024 10:00:00.5", "01/02/2024 10:00:01.0"], False),
        (["1706745599500", "1706745600000", "1706745600500"], False),
    ],
)
def test_spellings_of_time(tmp_path, stamps, origin):
    text = "f;Time\n" + "".join(f"5{k};{stamp}\n" for k, stamp in enumerate(stamps))
    recording = load(tmp_path, text)
    assert (recording.rate, recording.channels, len(recording)) == (2, ("f",), 3)
    if origin is not None:
        assert recording.rows.origin == (datetime(2024, 1, 31, 23, 59, 59, 500000) if origin else None)
    if stamps[0][:5] == "01/02" != stamps[1][:5]:
        return  # a feed learns the order too late for its header
    write_predictions(tmp_path / "out.csv", recording, 1, ["f"], recording.values)
    assert (tmp_path / "out.csv").read_text() == feed(text, ["f"], 2)


def test_date_and_clock_in_two_columns(tmp_path):
    recording = load(tmp_path, "Date,Time,f\n2024-01-31,23:59:59,1\n2024-02-01,00:00:00,2\n")
    assert (recording.rate, recording.channels) == (1, ("f",))


@pytest.mark.parametrize(
    ("text", "remedy", "options"),
    [
        ("a,b\n1,2\n3,4\n", "`rate`", {"rate": 1}),
        ("k,b\n1,2\n2,4\n", "`time`", {"time": "K"}),
        ("1,2\n2,4\n", "`time`", {"time": "1"}),
        ("time,timestamp,a\n0,5,1\n1,7,2\n", "`time`", {"time": "time"}),
        ("t\ta\n0\t50,016\n1\t50,017\n", "decimal=", {"decimal": ","}),
        ("f\n50,01\n50,02\n", "decimal=", {"decimal": ",", "rate": 1}),
        (
            "t,a\n01/02/2024 10:00:00,1\n01/02/2024 10:00:01,1\n02/02/2024 10:00:00,2\n",
            "day_first=",
            {"day_first": True},
        ),
        ("t,a\n0,1\n1000,2\n2000,3\n", "time_unit=", {"time_unit": "ms"}),
        (
            "t,a\n0,1\n1,2\n".replace("0,", "1-xyz-2024 10:00:00,").replace("\n1,", "\n1-xyz-2024 10:00:01,"),
            'time="none"',
            {"time": "none", "rate": 1},
        ),
        (f"t,a\n45000,1\n{45000 + 1 / 86400},2\n", 'time_unit="days"', {"time_unit": "days"}),
        ("t,a\n" + "".join(f"{k // 9},{k}\n" for k in range(90)), 'time="none"', {"time": "none", "rate": 1}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(tmp_path, text, remedy, options):
    with pytest.raises(InputError, match=remedy):
        load(tmp_path, text)
    assert load(tmp_path, text, **options).rate == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t dw 1 p\n" + BODY.replace(",", " "), "put each name in quotes"),
        (CLEAN.replace("dw_1", "other"), "missing 'dw_1'"),
        (HEADER, "no rows of numbers"),
        (CLEAN.encode("utf-16").decode("latin-1"), "encoding="),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text).select(["dw_1", "p"])
    with pytest.raises(InputError, match=message):
        feed(text, ["dw_1", "p"], 100)


@pytest.mark.parametrize(
    ("text", "message", "answer"),
    [
        (CLEAN.replace("1250", "12x50"), "line 4: '12x50' in column 'p'", "0.03,0.0035,nan"),
        (CLEAN.replace("0.0035,", ""), "line 4 has 2 fields", "0.03,nan,nan"),
        (CLEAN.replace("1250", "1250,7,8"), "line 4 has 5 fields", "0.03,nan,nan"),
        (CLEAN.replace("0.02,", "0.0x2,"), "line 4: '0.0x2' in column 't'", "0.03,nan,nan"),
    ],
)
def test_a_bad_row_is_refused_in_a_file_and_missing_in_a_feed(tmp_path, caplog, text, message, answer):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text).select(["dw_1", "p"])
    expected = feed(CLEAN, ["dw_1", "p"], 100).splitlines()
    expected[3] = answer
    assert feed(text, ["dw_1", "p"], 100).splitlines() == expected
    assert message in caplog.text


def test_commas_that_mark_decimals_and_separate_cells(tmp_path):
    text = "t,a,b\n0,0,50,01,-1,5e-3\n0,5,50,02,2,25\n"
    with pytest.raises(InputError, match='give `decimal=","`'):
        load(tmp_path, text)
    assert load(tmp_path, text, decimal=",").values.tolist() == [[50.01, -1.5e-3], [50.02, 2.25]]
    assert feed(text, ["a"], 2, decimal=",") == "t,a\n0.5,50.01\n1,50.02\n"
    with pytest.raises(InputError, match="line 4 has 5 fields"):  # which number has no decimals?
        load(tmp_path, text + "1,50,03,2,5\n", decimal=",")


@pytest.mark.parametrize("cut", range(1, 13))
def test_a_last_number_cut_anywhere_is_never_far_off(tmp_path, cut):
    values = 1e-5 * (-7 + np.sin(np.arange(60) / 10))
    text = "t,dw\n" + "".join(f"{k},{x:.6e}\n" for k, x in enumerate(values))
    np.testing.assert_allclose(load(tmp_path, text[: -1 - cut]).values[:, 0], values[:-1], rtol=1e-6)
    assert len(load(tmp_path, text[:-1])) == 60


@pytest.mark.parametrize("order", ["by time", "by key"])
@pytest.mark.parametrize("jitter", [0, 0.001])
def test_one_value_to_a_row(tmp_path, order, jitter):
    rows = [
        (k / 50 + jitter * n, key, level + k)
        for k in range(30)
        for n, (key, level) in enumerate([("B", 1), ("A", 200)])
    ]
    del rows[11]
    rows[20] = (rows[20][0], rows[20][1].lower() + " ", rows[20][2])
    rows.sort(key=lambda row: (row[1].strip().upper() * (order == "by key"), row[0]))
    recording = load(tmp_path, "Tag,Time,Value,Quality\n" + "".join(f"{k},{t},{x},192\n" for t, k, x in rows))
    expected = np.arange(30.0)[:, None] + [200, 1]
    expected[5, 0] = np.nan
    assert (recording.rate, sorted(recording.channels)) == (50, ["A", "B"])
    np.testing.assert_array_equal(recording.select(["A", "B"]).values, expected)


def test_one_device_to_a_row(tmp_path):
    rows = "".join(f"{k},{n},{n + k},{n - k},OK\n" for k in range(9) for n in (10, 20))
    recording = load(tmp_path, "t,PMU ID,f,v,state\n" + rows)
    assert recording.channels == ("10 f", "10 v", "20 f", "20 v")
    assert recording.values[2].tolist() == [12, 8, 22, 18]


def test_a_column_of_changing_text_is_no_key(tmp_path):
    rows = "".join(f"{k},{k + 1},{'OK' if k % 7 else 'Late'}\n" for k in range(40))
    assert load(tmp_path, "t,a,state\n" + rows).values[:, 0].tolist() == list(range(1, 41))


@pytest.mark.parametrize("step", [5, 20, 1000 / 30, 100, 20_000])
def test_steps_that_look_like_milliseconds_need_a_unit(tmp_path, step):
    text = "time,f\n" + "".join(f"{k * step},50\n" for k in range(20))
    for read in (lambda: load(tmp_path, text), lambda: feed(text, ["f"], 1000 / step)):
        with pytest.raises(InputError, match=r'time_unit="[mu]s"'):
            read()
    assert load(tmp_path, text.replace("time", "time (s)")).rate == pytest.approx(1 / step)


def test_a_garbled_column_that_is_not_used_does_no_harm(tmp_path):
    assert load(tmp_path, CLEAN.replace("1250", "0x8000")).select(["dw_1"]).values[2] == 0.0035


@pytest.mark.parametrize("word", ["", "NaN", "n/a", "#DIV/0!", "Bad", "inf", "-1.#IND"])
def test_a_word_in_place_of_a_number_is_missing(tmp_path, word):
    text = CLEAN.replace("1250", word)
    assert np.isnan(load(tmp_path, text).values).tolist() == [[0, 0], [0, 0], [0, 1], [0, 0]]
    assert feed(text, ["p"], 100).splitlines()[3] == "0.03,nan"


def test_rows_of_nan_keep_their_place_without_a_time_column(tmp_path):
    text = "a,b\nnan,nan\n1,2\n\nnan,nan\n3,4\n"
    np.testing.assert_array_equal(load(tmp_path, text, rate=1).values[:, 0], [np.nan, 1, np.nan, 3])
    assert feed(text, ["a"], 1, rate=1).split()[1:] == ["1,nan", "2,1", "3,nan", "4,3"]


def test_names(tmp_path):
    recording = load(tmp_path, "t,G1,G1,G1,7\ns,F [Hz],F [Hz],V,V\n0,1,2,3,4\n1,1,2,3,4\n")
    assert recording.channels == ("G1 F [Hz]", "G1 F [Hz] #2", "G1 V", "7 V")
    assert recording.match("*f [hz]") == ("G1 F [Hz]",)
    assert recording.match("g1 v,7*") == ("G1 V", "7 V")
    assert load(tmp_path, "time,101,102\n0,1,2\n1,1,2\n").channels == ("101", "102")
    assert match(["dw_1", "dw_2", "dw_3"], "dw_[12]") == [0, 1]
    assert [locate_one(["a", "1", "c"], key, "x") for key in ("1", "3", "-1")] == [1, 2, 2]


def test_names_stay_text_in_a_spreadsheet():
    assert feed("t,=1+1\n0,5\n1,6\n", ["=1+1"], 1).startswith("t,'=1+1\n")


@pytest.mark.parametrize("size", [170, 3000])
def test_blocks_of_any_size_read_and_write_alike(tmp_path, monkeypatch, size):
    rng, rows = np.random.default_rng(size), []
    for k in [*range(700), 702, 701, 703, 703, *range(720, 1100)]:
        cells = rng.choice([*map(repr, rng.normal(size=30).round(4).tolist()), "Bad", ""], 2)
        rows.append(f"2024-01-31 10:{k // 60:02}:{k % 60:02},ok,{cells[0]},{cells[1]}\n")
        rows += rng.choice(["\n", "time,note,a,b\n", "# paused\n", *[""] * 50], 1).tolist()
    text = "time,note,a,b\n" + "".join(rows) + "Total,,1,2\n"
    whole = load(tmp_path, text)
    write_predictions(tmp_path / "whole.csv", whole, 1, "ab", whole.values)
    monkeypatch.setattr(reader, "BLOCK_CHARACTERS", size)
    monkeypatch.setattr(reader, "_BLOCK_LINES", 1)
    monkeypatch.setattr("powersim.support.arrays._VALUES_AT_ONCE", 18)
    parts = load(tmp_path, text)
    np.testing.assert_array_equal(parts.values, whole.values)
    assert len(parts) == 1100 and np.isnan(parts.values[704:720]).all()
    write_predictions(tmp_path / "parts.csv", parts, 1, "ab", (parts.values[s] for s in parts.spans()))
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"columns .* past the limit"):
        load(tmp_path, "1," * (layout.MAX_COLUMNS + 1))
    with pytest.raises(InputError, match="characters in one line"):
        load(tmp_path, "1" * (lines.MAX_LINE_LENGTH + 1))
    monkeypatch.setattr(reader, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match=r"bytes .* past the limit"):
        load(tmp_path, CLEAN)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_survive_either_decimal_mark(x):
    assert parse_number(repr(x), ".") == parse_number(repr(x).replace(".", ","), ",") == x


@given(st.lists(st.lists(st.sampled_from(["a", "A", "a #2", "column 1"]), max_size=2), max_size=8))
def test_names_are_always_distinct(headers):
    assert len({name.lower() for name in distinct_names(headers)}) == len(headers)


PIECES = st.sampled_from(
    [*',;\t "\n\n.-#e', "t", "1", "0", "25", "nan", "10:00", "2024-01-31", "1e400", "\u0661"]
)


@given(
    st.sampled_from(list(VARIANTS.values())),
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 9), PIECES)),
)
def test_a_damaged_table_is_read_or_refused_with_a_message(tmp_path_factory, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    for read in (
        lambda: len(load(tmp_path_factory.getbasetemp(), text)),
        lambda: len(feed(text, ["p"], 100)),
    ):
        try:
            assert read() > 0
        except InputError as error:
            assert "table.csv" in str(error) or "standard input" in str(error)
