//! JSON keeps its types.

use crate::*;

#[test]
fn lists_of_strings_or_integers_are_sets() {
    for (name, text) in [
        (
            "a.jsonl",
            "{\"id\": 1, \"tags\": [\"red\", \"car\"]}\n{\"id\": 2, \"tags\": [\"car\", \"red\"]}\n",
        ),
        ("a.jsonl", "[\"red\", \"car\"]\n[\"car\", \"red\", \"car\"]\n"),
        ("a.jsonl", "{\"tags\": [3, 7]}\n{\"tags\": [7, 3]}\n"),
        ("a.csv", "id,tags\n1,\"['red', 'car']\"\n2,\"[\"\"car\"\",\"\"red\"\"]\"\n"),
    ] {
        let content = read(name, text, "--metric jaccard");
        assert_eq!(content.kind, Some(Kind::Tokens));
        assert_eq!(content.items[0], content.items[1], "{text}");
    }
    assert_eq!(read("a.jsonl", "{\"tags\": [\"red\"]}\n{\"tags\": []}\n", "").metric, "jaccard");
}

#[test]
fn strings_of_digits_stay_text() {
    let text =
        "{\"zip\": \"01234\", \"x\": 1.5, \"y\": 2}\n{\"zip\": \"01235\", \"x\": 3, \"y\": 4}\n";
    let content = read("a.jsonl", text, "");
    assert_eq!(content.items, ["[1.5, 2]", "[3, 4]"]);
    assert_eq!(content.labels, ["01234", "01235"]);
    assert_eq!(read("a.jsonl", text, "--columns zip").items, ["01234", "01235"]);
    assert_eq!(read("a.jsonl", text, "--columns zip,x --metric euclidean").items[0], "[1234, 1.5]");
    assert_eq!(
        read("a.jsonl", "{\"lon\": \"2.35\", \"lat\": \"48.86\"}", "").items,
        ["[48.86, 2.35]"]
    );
}

#[test]
fn nulls_and_invalid_lines_keep_their_positions() {
    let text = "{\"name\": \"a\"}\n{\"name\": null}\n{}\n{oops\n{\"name\": \"b\"}\n";
    assert_rejected("a.jsonl", text, "", "line 2, column 1 (\"name\"): the value is null");
    let content = read("a.jsonl", text, "--skip-bad");
    assert_eq!(content.positions, [0, 4]);
    assert!(content.notes.iter().any(|note| note.starts_with("skipped 2 rows from line 2")));
    assert!(content.notes.iter().any(|note| note.starts_with("skipped line 4: invalid JSON")));
}

#[test]
fn types_may_change_between_batches() {
    let text = format!("{}{{\"x\": 0.5, \"y\": 1}}\n", "{\"x\": 1, \"y\": 2}\n".repeat(6000));
    assert_eq!(read("a.jsonl", text, "").items[5999..], ["[1, 2]", "[0.5, 1]"]);
}

#[test]
fn numbers_stored_as_text_are_not_silently_left_out() {
    let text = "{\"x\": 1.5, \"y\": \"2.5\", \"z\": 3.5}\n";
    assert_rejected("a.jsonl", text, "", "--columns 1-3 --metric euclidean");
    assert_eq!(
        read("a.jsonl", text, "--columns 1-3 --metric euclidean").items,
        ["[1.5, 2.5, 3.5]"]
    );
    let text = "{\"x\": \"1.5\", \"y\": \"2.5\"}\n";
    assert_eq!(read("a.jsonl", text, "--metric euclidean").items, ["[1.5, 2.5]"]);
}
