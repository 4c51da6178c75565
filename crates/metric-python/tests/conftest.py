"""The fixture that runs the command, whose path is in the environment variable METRIC_SEARCH."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import pytest


class Command:
    """Runs the command in a temporary directory."""

    def __init__(self, executable: str, directory: Path) -> None:
        self.executable = executable
        self.directory = directory

    def execute(self, line: str, max_bytes: int | None = None) -> subprocess.CompletedProcess[str]:
        arguments = [self.executable, *shlex.split(line)]
        if max_bytes is not None:
            arguments = ["sh", "-c", f'ulimit -v {max_bytes // 1024}; exec "$@"', "-", *arguments]
        return subprocess.run(
            arguments, cwd=self.directory, capture_output=True, text=True, check=False
        )

    def read_rows(self, line: str, max_bytes: int | None = None) -> list[dict[str, Any]]:
        result = self.execute(f"{line} --to jsonl", max_bytes)
        assert result.returncode == 0, result.stderr
        return parse_rows(result.stdout)

    def read_hits(self, line: str, max_bytes: int | None = None) -> list[tuple[Any, ...]]:
        """The two positions and the distance of each row."""
        return [tuple(row.values())[:3] for row in self.read_rows(line, max_bytes)]

    def read_error(self, line: str, max_bytes: int | None = None) -> str:
        result = self.execute(line, max_bytes)
        assert result.returncode == 1, result.stderr
        return result.stderr


def parse_rows(json_lines: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in json_lines.split("\n") if line]


@pytest.fixture
def command(tmp_path: Path) -> Command:
    if "METRIC_SEARCH" not in os.environ:
        pytest.skip("METRIC_SEARCH does not name the built command")
    return Command(os.environ["METRIC_SEARCH"], tmp_path)
