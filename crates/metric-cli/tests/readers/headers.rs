//! Titles and headers.

use crate::*;

#[test]
fn titles_and_selected_columns_are_reported() {
    let notes = read("a.csv", "Survey\nname,x,y\na,1,2\n", "--metric euclidean").notes;
    let expected = [
        "skipped the title on line 1 (\"Survey\"); the header is on line 2 (\"name\")",
        "reading column 2 (\"x\"), column 3 (\"y\") as vectors",
    ];
    assert_eq!(notes, expected);
}

#[test]
fn titles_may_be_padded_or_hold_metadata() {
    for title in [
        "Survey,,\n,,\n",
        "Exported by,Ann\nRows,2\n\n",
        "# one\n# a, b, c\n",
        "sep=,\n",
        ",Position,\n",
    ] {
        let content = read("a.csv", format!("{title}name,x,y\na,1,2\nb,3,4\n"), "");
        assert_eq!(content.items, ["[1, 2]", "[3, 4]"], "{title}");
    }
}

#[test]
fn numeric_headers_must_be_declared() {
    for text in [
        "0,1,2\n10,20,30\n11,20,30\n90,80,70\n",
        "0,1,2\n0.5,1e-05,2.5\n0.1,0.2,0.3\n1.5,2.5,3.5\n",
        "0,1\n5,6\n7,8\n9,9\n",
        "0\n5\n7\n9\n",
        "0\napple\npear\nplum\n",
        "1,2,3\n10,20,35\n11,20,30\n90,80,70\n",
        "gene,0,6,12,24\na,5,2,3,4\nb,1,9,3,5\nc,4,4,1,0\n",
        "0.5,1.5,2.5,4.5,8.5,9.5\n3,1,4,1,5,9\n2,6,5,3,5,8\n9,7,9,3,2,3\n",
        "400,410,420\n7,1,3\n2,2,9\n5,0,1\n",
        "country,2019,2020\na,1,2\nb,3,4\nc,5,7\n",
        "country,2020,2010,2000\na,1,2,3\nb,3,4,9\nc,5,7,1\n",
        "town,3,17,40\na,0.5,1.5,2.5\nb,0.1,1e-05,0.3\nc,0.7,0.8,0.9\n",
    ] {
        assert_rejected("a.csv", text, "", "--header yes");
        assert_eq!(read("a.csv", text, "--header yes").lines, [2, 3, 4], "{text}");
    }
    assert_eq!(read("a.csv", "0,1,2\n0.5,1.5,2.5\n", "--header no").lines, [1, 2]);
}

#[test]
fn ordinary_numbers_are_not_taken_for_a_header() {
    for text in [
        "1,2,3\n4,5,6\n7,8,9\n10,11,12\n",
        "1,2\n3,4\n",
        "10,20,30\n11,20,30\n90,80,70\n5,5,5\n",
        "a,0\nb,1\n",
    ] {
        assert_eq!(read("a.csv", text, "--metric euclidean").lines[0], 1, "{text}");
    }
    assert_eq!(read("a.csv", "0,1,2\n1,0,1\n2,1,0\n", "--metric precomputed").lines, [1, 2, 3]);
}

#[test]
fn later_rows_are_never_the_header() {
    let text = "firm,employees\nAcme,unknown\nAcne,unknown\nBeta,10\nGamma,25\nDelta,7\nOmega,90\n";
    for options in ["--metric levenshtein", "--metric levenshtein --header yes", "--columns firm"] {
        assert_eq!(read("a.csv", text, options).items[..3], ["Acme", "Acne", "Beta"]);
    }
    let without_header = text.split_once('\n').unwrap().1;
    assert_rejected("a.csv", without_header, "--metric levenshtein", "--header no");
}

#[test]
fn incomplete_first_rows_are_not_silently_skipped() {
    let text = "Acme,\nBeta,10\nGamma,25\n";
    assert_rejected(
        "a.csv",
        text,
        "--metric levenshtein",
        "line 1 (\"Acme\") may be a title or an item",
    );
    assert_eq!(
        read("a.csv", text, "--metric levenshtein --header no").items,
        ["Acme", "Beta", "Gamma"]
    );
}

#[test]
fn headers_may_have_unnamed_columns() {
    for text in [",x,y\n0,1,2\n1,5,3\n", ",0,1\n0,1,2\n1,5,3\n", ",x,y,\n0,1,2,a\n1,5,3,b\n"] {
        assert_eq!(read("a.csv", text, "--columns 2-3").items, ["[1, 2]", "[5, 3]"], "{text}");
    }
}

#[test]
fn word_vectors_may_start_with_their_count() {
    for (text, item_count) in [
        ("3 4\na 1 2 3 4.5\nb 0.1 0.2 0.3 0.4\nc 0.5 0.6 0.7 0.8\n", 3),
        ("3 1\na 1\nb 2\nc 9\n", 3),
        ("2 2\n, 1.5 2\n, 1 2\n", 2),
        ("2 2\nthe 0.5 1\n\" 2 3\n", 2),
    ] {
        assert_eq!(read("a.vec", text, "--metric euclidean").items.len(), item_count);
    }
}

#[test]
fn text_without_a_typical_name_must_be_declared() {
    assert_rejected("a.csv", "Ann,Rome\nBo,Oslo\n", "", "--header no");
    assert_rejected("a.csv", "name,x,y\n", "", "has a header and no rows");
}
