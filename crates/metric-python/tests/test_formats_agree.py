"""Random typed tables give the same pairs in every format, or an error.

The expected pairs come from a plain loop over the generated values. Set TABLE_COUNT for a longer run.
"""

import csv
import io
import json
import math
import os
import random
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import Command, parse_rows
from metric_search import Index, InputError

TABLE_COUNT = int(os.environ.get("TABLE_COUNT", "40"))
WORDS = ["Store", "12", "007", "1e5", "2,5", 'a"b', '"q"', "O'Neil", "a;b", "x|y", "é", "#", "NA"]
SEPARATORS = [" ", " ", " ", "", ", ", "\t", "\n"]
# A workbook keeps 15 significant digits.
FLOATS = [0.0, -1.5, 0.125, 1e-05, 1234.567, 6.02e23, 1.5e17, -3e-30, 1e100]
INTEGERS = [0, 1, -7, 2019, 2020, 10**14 + 1]

Distances = dict[tuple[int, int], float]


class Case(NamedTuple):
    columns: dict[str, list[Any]]
    selected: list[str]
    metric: str
    block_on: str | None
    skip_invalid: bool

    def get_rows(self) -> list[list[Any]]:
        return [list(row) for row in zip(*self.columns.values(), strict=True)]


def generate_text(rng: random.Random) -> str:
    text = rng.choice(WORDS)
    for _ in range(rng.randrange(3)):
        text += rng.choice(SEPARATORS) + rng.choice(WORDS)
    return rng.choice(["", "", "", " "]) + text + rng.choice(["", "", "", " "])


def generate_case(rng: random.Random) -> Case:
    generators: dict[str, Callable[[], Any]] = {
        "firm": lambda: generate_text(rng),
        "code": lambda: f"{rng.randrange(300):04}",
        "mass": lambda: rng.choice(FLOATS) if rng.random() < 0.3 else round(rng.gauss(0, 9), 4),
        "count": lambda: rng.choice(INTEGERS) if rng.random() < 0.3 else rng.randrange(99),
        "region": lambda: rng.choice(["north", "south"]),
    }
    metric, selected = rng.choice(
        [
            ("levenshtein", ["firm"]),
            ("levenshtein", ["code"]),
            ("levenshtein", ["code", "firm"]),
            ("manhattan", ["mass"]),
            ("manhattan", ["count", "mass"]),
        ]
    )
    names = [name for name in generators if name in selected or rng.random() < 0.4]
    rng.shuffle(names)
    null_probability = rng.choice([0, 0, 0.2])
    row_count = rng.randrange(3, 12)
    columns = {
        name: [
            None if row > 0 and rng.random() < null_probability else generators[name]()
            for row in range(row_count)
        ]
        for name in names
    }
    block_on = "region" if "region" in names and rng.random() < 0.5 else None
    return Case(columns, selected, metric, block_on, skip_invalid=null_probability > 0)


def compute_edit_distance(a: str, b: str) -> int:
    previous = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        current = [i]
        for j, y in enumerate(b, 1):
            current.append(min(previous[j] + 1, current[-1] + 1, previous[j - 1] + (x != y)))
        previous = current
    return previous[-1]


def compute_expected(case: Case) -> Distances:
    rows = list(zip(*(case.columns[name] for name in case.selected), strict=True))
    keys = case.columns[case.block_on] if case.block_on else [None] * len(rows)
    expected: Distances = {}
    for a, b in combinations(range(len(rows)), 2):
        if keys[a] != keys[b]:
            continue
        if case.metric == "levenshtein":
            texts = [" ".join(text.strip() for text in rows[row] if text) for row in (a, b)]
            if all(texts):
                expected[a, b] = compute_edit_distance(*texts)
        elif None not in rows[a] + rows[b]:
            expected[a, b] = sum(abs(x - y) for x, y in zip(rows[a], rows[b], strict=True))
    return expected


def format_delimited(
    case: Case, delimiter: str, line_end: str = "\n", decimal_mark: str = ".", **dialect: Any
) -> str:
    output = io.StringIO(newline="")
    # Python quotes a line feed only if it is part of the line end.
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n", **dialect)
    writer.writerow(case.columns)
    for row in case.get_rows():
        writer.writerow(
            str(value).replace(".", decimal_mark) if isinstance(value, float) else value
            for value in row
        )
    return output.getvalue().replace("\n", line_end)


def write_files(case: Case, directory: Path) -> dict[str, bool]:
    """Writes the table in every format. Returns whether each file may be rejected as ambiguous."""
    clean = format_delimited(case, ",")
    header, body = clean.split("\n", 1)
    texts = {
        "clean.csv": clean,
        "quoted.csv": format_delimited(case, ",", quoting=csv.QUOTE_ALL),
        "clean.tsv": format_delimited(case, "\t"),
        "crlf.csv": format_delimited(case, ",", "\r\n"),
        "cr.csv": format_delimited(case, ",", "\r"),
        "polars.csv": pl.DataFrame(case.columns).write_csv(),
    }
    if len(case.columns) > 1:
        texts["semicolons.csv"] = format_delimited(case, ";", decimal_mark=",")
        texts["bars.csv"] = format_delimited(case, "|")
        texts["title.csv"] = f"Quarterly report\n\n{clean}"
        texts["blank-lines.csv"] = f"\n{header}\n\n{body}\n\n"
    for name, text in texts.items():
        (directory / name).write_bytes(text.encode())

    objects = (dict(zip(case.columns, row, strict=True)) for row in case.get_rows())
    (directory / "a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in objects))
    pq.write_table(pa.table(case.columns), directory / "a.parquet", row_group_size=4)
    workbook = openpyxl.Workbook()
    for row in [list(case.columns), *case.get_rows()]:
        workbook.active.append(row)
    workbook.save(directory / "a.xlsx")
    return dict.fromkeys(texts, True) | dict.fromkeys(["a.jsonl", "a.parquet", "a.xlsx"], False)


def assert_distances(actual: Distances, expected: Distances, source: Any) -> None:
    assert actual.keys() == expected.keys(), source
    assert all(math.isclose(actual[pair], expected[pair]) for pair in expected), source


def test_every_format_gives_the_same_pairs(command: Command, tmp_path: Path) -> None:
    read_count = 0
    errors = []
    for seed in range(TABLE_COUNT):
        case = generate_case(random.Random(seed))
        expected = compute_expected(case)
        options = f"--columns {','.join(case.selected)} --metric {case.metric} --radius 1e300"
        options += " --skip-bad" * case.skip_invalid + " --same region" * bool(case.block_on)
        for name, may_be_rejected in write_files(case, tmp_path).items():
            result = command.execute(f"pairs {name} {options} --to jsonl")
            if result.returncode == 1 and may_be_rejected:
                errors.append(f"seed {seed}: {result.stderr}")
                continue
            assert result.returncode == 0, (seed, result.stderr)
            actual = {(row["a"], row["b"]): row["distance"] for row in parse_rows(result.stdout)}
            assert_distances(actual, expected, (seed, name))
            read_count += 1
    assert len(errors) <= 0.02 * read_count, "".join(errors)


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_frame_gives_the_same_pairs(create_frame: Any) -> None:
    for seed in range(5 * TABLE_COUNT):
        case = generate_case(random.Random(seed))
        frame = create_frame(case.columns)
        settings: dict[str, Any] = {"columns": case.selected, "block_on": case.block_on}
        index = Index(frame, case.metric, skip_invalid=case.skip_invalid, **settings)
        a, b, distances = (array.tolist() for array in index.pairs(1e300))
        actual = dict(zip(zip(a, b, strict=True), distances, strict=True))
        assert_distances(actual, compute_expected(case), seed)
        if len(index) < len(frame):
            with pytest.raises(InputError, match="null"):
                Index(frame, case.metric, **settings)
