import struct
from datetime import datetime

import comtrade
import numpy as np
import pytest

import wam
from powersim import InputError
from powersim.formats.tables.reader import read_table

COUNTS = np.rint(9000 * np.sin(np.arange(200) * np.pi / 10 + [[0], [2]])).astype(int).T


def cfg(form="ASCII", rates="1\n1200,200"):
    channels = "1,IA,A,,A,0.1,0.5,0,-32767,32767,1,1,P\n2,V1,m,,kV,2,0,0,-32767,32767,1,1,P\n1,V1,,,0"
    times = "02/01/2024,03:04:05.5\n02/01/2024,03:04:05.6"
    return f"Süd,relay,1999\n3,2A,1D\n{channels}\n60\n{rates}\n{times}\n{form}\n1\n"


def dat(form="ASCII"):
    rows = [(k + 1, round(k * 1e6 / 1200), a, b, k > 99) for k, (a, b) in enumerate(COUNTS)]
    if form == "ASCII":
        return "".join(",".join(map(str, map(int, row))) + "\r\n" for row in rows).encode() + b"\x1a"
    return b"".join(struct.pack("<IIhhH", *row) for row in rows)


def read(folder, head, data, names=("a.cfg", "a.dat")):
    (folder / names[0]).write_bytes(head.encode("latin-1"))
    (folder / names[1]).write_bytes(data)
    return wam.load_recordings(folder / names[0])[0]


@pytest.mark.parametrize("form", ["ASCII", "BINARY"])
@pytest.mark.parametrize("rates", ["1\n1200,200", "0\n0,200"])
def test_a_pair_or_one_file_is_a_recording(tmp_path, form, rates):
    whole = f"--- file type: CFG ---\n{cfg(form, rates)}--- file type: DAT {form} ---\n".encode() + dat(form)
    (tmp_path / "b.cff").write_bytes(whole)
    pair = read(tmp_path, cfg(form, rates), dat(form), ("a.CFG", "a.dat"))
    for recording in (pair, *wam.load_recordings([tmp_path / "a.dat", tmp_path / "b.cff"])):
        assert recording.channels == ("IA", "V1 m kV", "V1") and recording.rate == pytest.approx(
            1200, rel=1e-5
        )
        assert recording.rows.origin == datetime(2024, 1, 2, 3, 4, 5, 500_000)
        np.testing.assert_allclose(recording.values, np.c_[COUNTS * [0.1, 2] + [0.5, 0], np.arange(200) > 99])


@pytest.mark.parametrize("form", ["ASCII", "BINARY"])
def test_a_cut_file_gives_only_what_it_holds(tmp_path, caplog, form):
    data = dat(form)
    recording = read(
        tmp_path, cfg(form), data[: 150 * 14 + 5] if form == "BINARY" else data[: data.index(b"\n151,") + 14]
    )
    np.testing.assert_allclose(recording.values[:, 1], 2 * COUNTS[:150, 1])
    assert "150 of its 200" in caplog.text


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (cfg(rates="2\n1200,100\n600,200"), "600 and 1200.*`rate`"),
        (cfg(rates="1\n1200,9000000000"), "past the limit"),
        (cfg().replace("2A", "2000000000A"), "past the limit"),
        (cfg("ZIP"), "not a COMTRADE"),
        (cfg()[:70], "not a COMTRADE.* line 4"),
        ("[section]\nkey = 1\n", "not a COMTRADE"),
    ],
)
def test_mistakes_are_named(tmp_path, head, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, head, dat())


def test_text_as_an_editor_leaves_it_and_missing_values(tmp_path):
    edited = (
        dat()
        .replace(b"\r\n", b",\r\r")
        .replace(b"\r2,833,2781,", b"\r2.0,,,")
        .replace(b",5290,", b",99999,", 1)
    )
    expected = read(tmp_path, cfg(), dat()).values
    expected[1:3, 0] = np.nan
    np.testing.assert_array_equal(read(tmp_path, cfg(), edited).values, expected)


@pytest.mark.parametrize(("form", "code"), [("BINARY", "h"), ("BINARY32", "i"), ("FLOAT32", "f")])
def test_binary_forms_agree_with_the_comtrade_package(tmp_path, form, code):
    switches = "".join(f"{k},S{k},,,0\n" for k in range(2, 19))
    head = cfg(form).replace("3,2A,1D", "20,2A,18D").replace("\n60\n", f"\n{switches}60\n").replace("ü", "u")
    words = np.random.default_rng(0).integers(2**16, size=(200, 2))
    rows = [(k + 1, 0, *COUNTS[k], *words[k]) for k in range(200)]
    rows[5] = (6, 0, {"h": -(2**15), "i": -(2**31), "f": np.nan}[code], *rows[5][3:])
    read(tmp_path, head, b"".join(struct.pack(f"<II2{code}2H", *row) for row in rows))
    theirs = comtrade.load(str(tmp_path / "a.cfg"), use_double_precision=True)
    np.testing.assert_allclose(read_table(tmp_path / "a.cfg").values.T[1:], [*theirs.analog, *theirs.status])


def test_the_rate_chooses_among_stretches(tmp_path):
    read(tmp_path, cfg(), dat())
    (tmp_path / "a.cfg").write_text(cfg(rates="3\n600,20\n1200,100\n600,200"))
    fast, slow = (wam.load_recordings(tmp_path / "a.cfg", wam.ReadOptions(rate=r))[0] for r in (1200, 600))
    np.testing.assert_allclose(fast.values[:, 1], 2 * COUNTS[20:100, 1])
    assert fast.rows.origin == datetime(2024, 1, 2, 3, 4, 5, 532_500)
    np.testing.assert_allclose(slow.values[:, 1], 2 * np.r_[COUNTS[:20, 1], [np.nan] * 40, COUNTS[100:, 1]])


def test_the_data_file_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"a\.dat"):
        read(tmp_path, cfg(), b"", ("a.cfg", "other"))
