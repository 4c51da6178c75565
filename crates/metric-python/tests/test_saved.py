"""Files and pickles: those of earlier releases, and those that the command and Python exchange."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import Command
from metric_search import Index, InputError
from saved_cases import CASES, VECTORS, compute_answers

PYTHON_FILES = Path(__file__).parent / "saved/format-2"
COMMAND_FILES = Path(__file__).parents[2] / "metric-cli/tests/saved/format-2"
ANSWERS = json.loads((PYTHON_FILES / "answers.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_released_files_and_pickles_give_their_recorded_answers(name: str) -> None:
    indexes = [pickle.loads((PYTHON_FILES / f"{name}.pickle").read_bytes())]
    if "callable" not in name:
        indexes.append(Index.load(PYTHON_FILES / f"{name}.index"))
    indexes.append(pickle.loads(pickle.dumps(indexes[0])))
    for index in indexes:
        answers = compute_answers(index, CASES[name].queries)
        expected = ANSWERS[name]
        if index.metric == "jaro-winkler":
            # The recorded distances were summed from three ratios, which rounds differently.
            expected = expected | {
                "distances": [pytest.approx(row) for row in expected["distances"]]
            }
        assert answers == expected


def test_released_transformer_gives_its_recorded_graph() -> None:
    transformer = pickle.loads((PYTHON_FILES / "transformer.pickle").read_bytes())
    assert transformer.transform(VECTORS[:2] + 0.5).toarray().tolist() == ANSWERS["transformer"]


@pytest.mark.parametrize("case", (COMMAND_FILES / "cases.tsv").read_text().splitlines())
def test_files_of_the_released_command_give_the_commands_answers(case: str) -> None:
    name, _, query_file = case.split("\t")
    path = COMMAND_FILES / query_file
    lines = [line for line in path.read_text().splitlines() if not line.startswith(">")]
    queries = pd.read_csv(path) if path.suffix == ".csv" else lines
    distances, ids = Index.load(COMMAND_FILES / f"{name}.index").nearest(queries, 3)
    expected = pd.read_csv(COMMAND_FILES / f"{name}.expected.tsv", sep="\t")
    assert np.nonzero(ids >= 0)[0].tolist() == expected["query"].tolist()
    assert ids[ids >= 0].tolist() == expected["id"].tolist()
    np.testing.assert_allclose(distances[ids >= 0], expected["distance"])


def test_additions_must_have_the_stored_columns(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="labels"):
        Index.load(COMMAND_FILES / "genes-folded.index").add(["ACGA"])
    firms = Index.load(COMMAND_FILES / "firms-blocked.index")
    with pytest.raises(InputError, match="blocking key"):
        firms.add(["Zeta"])
    row = pd.DataFrame({"city": ["Oslo"], "name": ["Zeta"], "id": [14]})
    assert firms.add(row).tolist() == [7]
    firms.save(tmp_path / "firms.index")
    loaded = Index.load(tmp_path / "firms.index")
    assert loaded.nearest(row)[1].tolist() == [[7]]
    assert loaded.get_row(7) == {"label": "Zeta", "id": "14"}


def test_removed_rows_are_not_saved() -> None:
    frame = pd.DataFrame({"name": ["Ann", "Secret Name"], "note": ["a", "secret note"]})
    index = Index(frame, columns="name", keep="note", fold=True)
    index.remove(1)
    assert b"ecret" not in pickle.dumps(index)


def test_python_and_the_command_open_each_others_files(command: Command, tmp_path: Path) -> None:
    (tmp_path / "a.txt").write_text("The Cat sat\na dog lay\n")
    command.read_rows("build a.txt --fold --tokens words --output a.index")
    assert Index.load(tmp_path / "a.index").nearest("THE cat, sat") == (0, 0)

    (tmp_path / "p.csv").write_text("x,y\n0,9\n,1\n5,5\n")
    (tmp_path / "q.csv").write_text("y,x\n0,9\n")
    command.read_rows("build p.csv --skip-bad --output p.index")
    index = Index.load(tmp_path / "p.index")
    assert index.add([[9, 0]]).tolist() == [3]
    index.save(tmp_path / "p.index")
    assert command.read_hits("search p.index --queries q.csv") == [(0, 3, 0)]

    index = Index([{"x"}, {"a", "dog", "lay"}], "jaccard")
    index.add([{"The", "Cat", "sat"}])
    index.remove(0)
    index.save(tmp_path / "b.index")
    assert command.read_hits("search b.index --queries a.txt") == [(0, 2, 0), (1, 1, 0)]

    for points, metric in ((VECTORS, "euclidean"), (np.tile(VECTORS % 2, 3), "hamming")):
        np.save(tmp_path / "q.npy", points[:1])
        Index(points, metric).save(tmp_path / "c.index")
        assert command.read_hits("search c.index --queries q.npy") == [(0, 0, 0)]

    frame = pd.DataFrame({"town": ["a", "b"], "y": [0.0, 5.0], "x": [9.0, 5.0], "k": ["u", "v"]})
    Index(frame, keep="k").save(tmp_path / "d.index")
    expected = {"query": 0, "id": 0, "distance": 0, "label": "a", "k": "u"}
    assert command.read_rows("search d.index --queries q.csv") == [expected]
