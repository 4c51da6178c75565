"""The command on Parquet files and workbooks, as pyarrow and openpyxl write them."""

import datetime
import decimal
import gzip
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import Command

MEMORY_LIMIT = 2 << 30


def write_parquet(directory: Path, columns: dict[str, Any], **options: Any) -> None:
    pq.write_table(pa.table(columns), directory / "a.parquet", **options)


def create_workbook(rows: list[list[Any]]) -> Any:
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def test_parquet_bytes_are_text_or_bits(command: Command, tmp_path: Path) -> None:
    write_parquet(tmp_path, {"word": [b"cat", b"cut"]})
    for options in ("--as text", "", "--metric levenshtein"):
        assert command.read_hits(f"pairs a.parquet --radius 9 {options}") == [(0, 1, 1)]
    write_parquet(tmp_path, {"hash": pa.array([b"\x00\xff", b"\x01\xf0"], pa.binary(2))})
    assert command.read_hits("pairs a.parquet --radius 9") == [(0, 1, 5)]


def test_parquet_lists_are_sets_or_vectors(command: Command, tmp_path: Path) -> None:
    tags = [["red", "car"], None, [], ["car", "red"], ["a", None], []]
    write_parquet(tmp_path, {"tags": tags}, row_group_size=4)
    hits = command.read_hits("pairs a.parquet --metric jaccard --radius 0.5 --skip-bad")
    assert hits == [(0, 3, 0), (2, 5, 0)]

    vectors = np.random.default_rng(0).random((5000, 4), dtype=np.float32)
    np.save(tmp_path / "a.npy", vectors)
    for columns in ({"v": list(vectors)}, dict(zip("abcd", vectors.T, strict=True))):
        write_parquet(tmp_path, columns)
        for files in ("a.parquet --queries a.npy", "a.npy --queries a.parquet"):
            hits = command.read_hits(f"search {files} --radius 0")
            assert hits == [(row, row, 0) for row in range(5000)]


@pytest.mark.parametrize("key_type", [pa.decimal128(38, 0), pa.decimal256(40, 0), pa.float64()])
def test_parquet_keys_match_those_in_csv(command: Command, tmp_path: Path, key_type: Any) -> None:
    keys = pa.array([75001, -2]).cast(key_type)
    write_parquet(tmp_path, {"name": ["cat", "cat"], "zip": keys})
    (tmp_path / "q.csv").write_text("name,zip\ncat,-2\ncat,75001\n")
    hits = command.read_hits("search a.parquet --columns name --same zip --queries q.csv")
    assert hits == [(0, 1, 0), (1, 0, 0)]


def test_parquet_times_and_structs_are_only_printed(command: Command, tmp_path: Path) -> None:
    columns = {
        "instant": pa.array([1_700_000_000_000_000_001, 0], pa.timestamp("ns")),
        "time": pa.array([34_200 * 10**9, 1], pa.time64("ns")),
        "duration": pa.array([90_500_000_000, None], pa.duration("ns")),
        "date": [datetime.date(2024, 1, 5)] * 2,
        "struct": [{"a": 1}, None],
        "x": [decimal.Decimal("-0.50"), decimal.Decimal("2.50")],
        "y": pa.array(np.array([0, 4], np.float16)),
    }
    write_parquet(tmp_path, columns)
    [row] = command.read_rows("pairs a.parquet --radius 9 --keep all")
    assert row["distance"] == 5
    expected = ["2023-11-14 22:13:20.000000001", "09:30:00", "00:01:30.500", "2024-01-05", "{a: 1}"]
    assert [row[f"{name}_a"] for name in columns] == [*expected, "-0.50", "0"]
    assert "row 0, column 3" in command.read_error(
        "pairs a.parquet --radius 9 --columns 3,6 --as vector"
    )


def test_large_doubles_are_numbers(command: Command, tmp_path: Path) -> None:
    for value in (6.02e23, 1.5e17):
        write_parquet(tmp_path, {"mass": [value, 2 * value]})
        create_workbook([["mass"], [value], [2 * value]]).save(tmp_path / "a.xlsx")
        for name in ("a.parquet", "a.xlsx"):
            assert command.read_hits(f"search {name}")[0][2] == pytest.approx(value)


@pytest.mark.parametrize("compression", ["brotli", "gzip", "lz4", "snappy", "zstd"])
def test_parquet_compressions(command: Command, tmp_path: Path, compression: str) -> None:
    write_parquet(tmp_path, {"word": ["cat", "cut"]}, compression=compression)
    assert command.read_hits("pairs a.parquet --radius 1") == [(0, 1, 1)]


def test_parquet_page_checksums_are_verified(command: Command, tmp_path: Path) -> None:
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    write_parquet(tmp_path, {"word": ["kitten", "mitten"]}, **options)
    path = tmp_path / "a.parquet"
    path.write_bytes(path.read_bytes().replace(b"kitten", b"mitten"))
    assert "checksum" in command.read_error("pairs a.parquet --radius 1")


def test_files_that_expand_past_the_limits_are_rejected(command: Command, tmp_path: Path) -> None:
    line = "a" * (1 << 20)
    indices = np.zeros(20_000, np.int32)
    write_parquet(tmp_path, {"text": pa.DictionaryArray.from_arrays(indices, [line])})
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(f"{line}\n".encode()) * 9000)
    for name in ("a.parquet", "a.txt.gz"):
        assert "--limit" in command.read_error(f"pairs {name} --radius 0", MEMORY_LIMIT)
        hits = command.read_hits(
            f"pairs {name} --radius 0 --metric hamming --as text --limit 2", MEMORY_LIMIT
        )
        assert hits == [(0, 1, 0)]


@pytest.mark.parametrize("null", [None, "#N/A", "#DIV/0!"])
def test_workbook_nulls_keep_their_positions(command: Command, tmp_path: Path, null: Any) -> None:
    rows = [["name"], ["Ann"], [null], [null], ["Robert"], ["Roberta"]]
    create_workbook(rows).save(tmp_path / "a.xlsx")
    assert "line 3" in command.read_error("pairs a.xlsx --radius 1")
    assert command.read_hits("pairs a.xlsx --radius 1 --skip-bad") == [(3, 4, 1)]


def test_workbook_times_are_only_printed(command: Command, tmp_path: Path) -> None:
    times = [datetime.time(9, 30), datetime.timedelta(hours=30), datetime.date(2024, 1, 5)]
    rows = [["time", "duration", "date", "x", "y"], [*times, 0, 0], [*times[::-1], 3, 4]]
    create_workbook(rows).save(tmp_path / "a.xlsx")
    [row] = command.read_rows("pairs a.xlsx --radius 9 --keep all")
    assert row["distance"] == 5
    assert [row["time_a"], row["duration_a"], row["date_a"]] == [
        "09:30:00",
        "30:00:00",
        "2024-01-05",
    ]


def test_workbook_hashes_that_were_rounded_are_rejected(command: Command, tmp_path: Path) -> None:
    rows = [["file", "hash"], ["a", 1885667171979194497], ["b", 1885667171979194498]]
    create_workbook(rows).save(tmp_path / "a.xlsx")
    for options in ("", "--columns hash", "--columns hash --as integer"):
        error = command.read_error(f"pairs a.xlsx --metric hamming --radius 2 {options}")
        assert "rounded" in error


def test_workbook_columns_count_from_a_in_the_visible_sheet(
    command: Command, tmp_path: Path
) -> None:
    workbook = create_workbook(
        [[None, "name", "city"], [None, "cat", "Rome"], [None, "cut", "Oslo"]]
    )
    hidden_sheet = workbook.create_sheet("lookup")
    hidden_sheet["A1"] = "text"
    hidden_sheet.sheet_state = "veryHidden"
    workbook.save(tmp_path / "a.xlsx")
    assert command.read_hits("pairs a.xlsx --columns 2 --radius 9") == [(0, 1, 1)]
    hidden_sheet.sheet_state = "visible"
    workbook.save(tmp_path / "a.xlsx")
    assert '--sheet "lookup"' in command.read_error("pairs a.xlsx --columns 2 --radius 9")


def test_encrypted_workbook_is_named(command: Command, tmp_path: Path) -> None:
    path = Path(__file__).parent / "files/encrypted.xlsx"
    assert "encrypted;" in command.read_error(f"pairs '{path}' --radius 1")


def test_stray_workbook_cell_takes_little_memory(command: Command, tmp_path: Path) -> None:
    workbook = create_workbook([["name", "city"], ["cat", "Rome"], ["cut", "Oslo"]])
    workbook.active["CQ1048576"] = "stray"
    workbook.save(tmp_path / "a.xlsx")
    line = "pairs a.xlsx --columns name --radius 1 --threads 1"
    assert "line 1048576" in command.read_error(line, 400 << 20)
    assert command.read_hits(f"{line} --skip-bad", 400 << 20) == [(0, 1, 1)]
