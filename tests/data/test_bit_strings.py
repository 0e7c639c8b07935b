import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridq.data.bit_strings import as_text, bars_and_stripes, read_bit_strings


def read(folder, text, **options):
    (folder / "bits").write_bytes(text.encode())
    strings = read_bit_strings(folder / "bits", **options)
    return list(zip(as_text(strings.bits), strings.counts.tolist(), strict=True))


def test_bars_and_stripes():
    assert as_text(bars_and_stripes(2, 2).bits) == ["0000", "0011", "0101", "1010", "1100", "1111"]
    pictures = bars_and_stripes(3, 4).bits.reshape(-1, 3, 4)
    assert len(pictures) == 2**3 + 2**4 - 2
    assert all((each == each[:1]).all() or (each == each[:, :1]).all() for each in pictures)


@pytest.mark.parametrize(
    "text",
    [
        "0011\n1000\n",
        "\ufeffShots of 2024\r\n\r\nbits\r\n0011\r\n\r\n1000 # the last\r\n",
        "q0,q1,q2,q3\n0,0,1,1\n,,,\n1,0,0,0",
        "0;1;2;3\n0;0;1;1\n1;0;0;0",
        "0.0\t0.0\t1.0\t1.0\n1.000e+00 0.000e+00 0 0",
        "00 11\n10 00",
        "Run 1\nq3,q2,q1,q0\n1,1,0,0\n0,0,0,1",
        '"0011"\n"1000"',
        '["0011", "1000"]',
        "[[0, 0, 1, 1], [1, 0, 0, 0]]",
        "[[0 0 1 1]\n [1 0 0 0]]",
        "0011,1\n1000,1\n1111,0",
        '{"1100": 1, "00 01": 1}',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [("0011", 1), ("1000", 1)]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.dictionaries(st.text("01", min_size=5, max_size=5), st.integers(1, 9999), min_size=1))
def test_counts_and_either_order_round_trip(tmp_path_factory, counts):
    folder = tmp_path_factory.getbasetemp()
    table = "".join(f"{key[::-1]},{count}\n" for key, count in counts.items())
    assert read(folder, table, qubit0="right") == list(counts.items())
    assert read(folder, str(counts).replace("'", '"'), qubit0="left") == list(counts.items())


@pytest.mark.parametrize(
    "text, message",
    [
        ("bits\n", "holds no bit strings"),
        ("0011\n11\n", "line 2: 2 bits, but line 1 has 4"),
        ("0O11\n0011\n", "line 1.*not made of 0 and 1"),
        ("0011\n0021\n", "line 2.*not made of 0 and 1"),
        ("bits,count\n0011,NaN\n1000,5", "line 2.*not a whole number"),
        ("a,b,c\n#DIV/0!,0,1\n1,0,0", "line 2.*not made of 0 and 1"),
        ("0011,37\n1000", "line 2: expected a bit string and its count"),
        ("0011,0.5\n", "not a whole number"),
        ('{"0x3": 5}', "expected bits"),
        ('{"01": -5}', "whole count"),
        ('{"01": 5', "not valid JSON"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    ["q1,q0,count\n1,0,10\n1,1,1\n", "Count;Bitstring\n10;01\n1;11\n", "bits,shots\n01,10\n11,1\n"],
)
def test_a_column_named_as_counts_is_never_read_as_bits(tmp_path, text):
    (path := tmp_path / "shots.csv").write_text(text, "utf-16")
    strings = read_bit_strings(path)
    assert (strings.bits.tolist(), strings.counts.tolist()) == ([[0, 1], [1, 1]], [10, 1])


def test_a_named_column_with_no_bits_is_refused(tmp_path):
    (path := tmp_path / "shots.csv").write_text("q0,q1,q2,q3\n0,1,,0\n1,1,,0\n")
    with pytest.raises(ValueError, match="line 2: expected a value under each of q0"):
        read_bit_strings(path)
