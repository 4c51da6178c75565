//! Delimiters, quotes, numbers and empty rows.

use crate::*;

#[test]
fn every_dialect_and_preamble_gives_the_same_vectors() {
    let preambles = [
        "",
        "x_y_z\n",
        "Survey, spring\n\nx_y_z\n",
        "Year_2024\n__\nx_y_z\n",
        "Survey\n",
        "# x_y_z\n",
    ];
    let labeled = "name_x_y_z\n\"a,b\"_1.5_-2.25_3\n__\nit's_4.5_5_60.0_\n1984_0_0.125_7";
    let unlabeled =
        preambles.map(|preamble| format!("{preamble}1.5_-2.25_3\n\n4.5_5_60.0\n0_0.125_7\n"));
    for layout in unlabeled.iter().map(String::as_str).chain([labeled]) {
        for dialect in [",.", ", .", ";.", ";,", "\t.", "\t,", "|.", "|,", " .", "    ."] {
            let (delimiter, decimal_mark) = dialect.split_at(dialect.len() - 1);
            let text = layout.replace('.', decimal_mark).replace('_', delimiter);
            let (name, options) =
                if delimiter.starts_with(' ') { ("a.dat", "--from table") } else { ("a.csv", "") };
            let items = read(name, &text, options).items;
            assert_eq!(items, ["[1.5, -2.25, 3]", "[4.5, 5, 60]", "[0, 0.125, 7]"], "{text}");
        }
    }
}

#[test]
fn small_tables_are_read() {
    assert_eq!(read("a.csv", "1,5", "").items, ["[1, 5]"]);
    assert_eq!(read("a.csv", "1,5;2,5", "").items, ["[1.5, 2.5]"]);
    assert_eq!(read("a.csv", "x\n7\n", "").items, ["[7]"]);
    assert_eq!(read("a.csv", "0,0\n1,1\n2,4\n", "").items, ["[0, 0]", "[1, 1]", "[2, 4]"]);
    assert_eq!(read("a.csv", "1,2,a\n3,4\n5,6\n", "").labels, ["a", "", ""]);
}

#[test]
fn csv_and_tsv_are_never_split_at_spaces() {
    for name in ["a.csv", "a.tsv"] {
        let items = read(name, "name\nStore 12\nStore 13\nDepot 7\n", "--metric levenshtein").items;
        assert_eq!(items, ["Store 12", "Store 13", "Depot 7"]);
        assert_rejected(name, "1.5 2\n3 4\n", "", "--delimiter space");
        assert_eq!(read(name, "1.5 2\n3 4\n", "--delimiter space").items, ["[1.5, 2]", "[3, 4]"]);
    }
    let text = "id,embedding\na,\"[0.0, 0.5, 0.5, 0.0]\"\nb,\"[3.0, 0.5, 0.5, 4.0]\"\n";
    assert_eq!(read("a.csv", text, "").items, ["[0, 0.5, 0.5, 0]", "[3, 0.5, 0.5, 4]"]);
    let text = "sku,product\nA1,Phone 13 128\nA2,Phone 13 256\n";
    assert_eq!(read("a.csv", text, "--columns product").items, ["Phone 13 128", "Phone 13 256"]);
}

#[test]
fn delimiters_inside_values_do_not_split_them() {
    for (name, text, expected) in [
        ("a.csv", "id,text\n1,a;b;c\n2,d;e;f\n", "a;b;c"),
        ("a.csv", "text;city\nSmith, John;Berlin\nDoe, Jane;Rome\n", "Smith, John"),
        ("a.csv", "text\na|b\nc\nd\n", "a|b"),
        ("a.tsv", "text\nSmith, John\nDoe, Jane\n", "Smith, John"),
        ("a.tsv", "n\ttext\n1\ta,2;b\n2\tc,3;d\n", "a,2;b"),
    ] {
        assert_eq!(read(name, text, "--columns text").items[0], expected);
    }
}

#[test]
fn ambiguous_delimiters_are_rejected() {
    let text = "1,2,a;b\n3,4,c;d\n";
    assert_rejected("a.csv", text, "", "--delimiter ';'");
    assert_eq!(read("a.csv", text, "--delimiter ,").items, ["[1, 2]", "[3, 4]"]);
    for (text, expected) in
        [("name\nStore;12\nDepot;7\n", "Store;12"), ("weight\n1,5\n-2,25\n", "[1.5]")]
    {
        assert_rejected("a.csv", text, "", "--delimiter none --header yes");
        assert_eq!(read("a.csv", text, "--delimiter none --header yes").items[0], expected);
    }
    assert_eq!(
        read("a.csv", "weight\n1,5\n-2,25\n", "--delimiter ,").items,
        ["[1, 5]", "[-2, 25]"]
    );
}

#[test]
fn quotes_mean_the_same_in_every_part_of_a_file() {
    for row_count in [0, 150, 600, 20_000] {
        for (field, expected) in [
            ("\"a\tb\"", "a\tb"),
            ("\"a\nb\"", "a\nb"),
            ("\"say \"\"hi\"\"\"", "say \"hi\""),
            ("\"Big\" Al", "\"Big\" Al"),
            ("\"open", "\"open"),
            ("5\" disk", "5\" disk"),
        ] {
            let text = format!("n\tname\n{}1\t{field}\n2\tlast\n", "0\tplain\n".repeat(row_count));
            let items = read("a.tsv", text, "--columns name").items;
            assert_eq!(items[row_count..], [expected, "last"], "after {row_count} rows");
        }
    }
}

#[test]
fn quoted_fields_may_span_lines_but_not_absorb_rows() {
    assert_eq!(read("a.csv", "1,2,\"a\nb\"\n\n3,4,c\n", "").lines, [1, 4]);
    let addresses = "id,address\n1,\"12, High St\nLeeds\"\n2,\"Flat 3\n7, Low Rd\"\n3,Elm Way\n";
    assert_eq!(read("a.csv", addresses, "--columns address").items.len(), 3);
    assert_rejected(
        "a.csv",
        "0,0,z\n1,2,\"a\n3,4,b\n5,6,c\n",
        "",
        "line 2: a quote is never closed",
    );
    assert_rejected("a.csv", "0,0,z\n1,2,\"a\n3,4,\"b\"\n", "", "line 2: a quote is never closed");

    let text = "n\tname\n1\t\"open\n2\t5 inches\"\n";
    assert_rejected("a.tsv", text, "--columns name", "--quoting no");
    assert_eq!(read("a.tsv", text, "--columns name --quoting no").items, ["\"open", "5 inches\""]);
    assert_eq!(read("a.tsv", text, "--columns name --quoting yes").items, ["open\n2\t5 inches"]);
}

#[test]
fn null_rows_keep_their_positions() {
    let text = "name\nAnn\n\"\"\nRobert\nRoberta\n";
    assert_rejected(
        "a.csv",
        text,
        "",
        "line 3, column 1 (\"name\"): the value is null; pass --skip-bad",
    );
    assert_eq!(read("a.csv", text, "--skip-bad").positions, [0, 2, 3]);
    assert_eq!(read("a.csv", "name\nAnn\n\nBo\n", "--skip-bad").positions, [0, 2]);
    assert_eq!(read("a.csv", "x,y\n1,2\n,\n\n3,4\n", "--skip-bad").positions, [0, 2]);
}

#[test]
fn skipped_blank_lines_are_reported() {
    for text in ["name\nAnn\n\nBo\n\n", "x,y\n1,2\n,\n3,4\n,\n"] {
        let content = read("a.csv", text, "");
        assert_eq!(content.positions, [0, 1]);
        assert!(content.notes[0].contains("skipped 1 blank line (line 3)"), "{:?}", content.notes);
    }
}

#[test]
fn invalid_rows_are_rejected_at_any_position() {
    let invalid_rows = [
        "a,1,",
        "a,1",
        "a,1,oops",
        "a,n/a,n/a",
        "a,,",
        "a,nan,1",
        "a,1e999,1",
        "a,1,2,3",
        "a,\"1,234.5\",2",
    ];
    for invalid_row in invalid_rows {
        for header in ["name,x,y\n", ""] {
            for preceding_count in [0, 1, 2000] {
                let text = format!(
                    "{header}{}{invalid_row}\nb,5,6\nc,7,6\n",
                    "b,3,4\n".repeat(preceding_count)
                );
                let line = header.lines().count() + preceding_count + 1;
                assert_rejected("a.csv", text, "", &format!("a.csv: line {line}"));
            }
        }
    }
}

#[test]
fn possible_thousands_separators_are_rejected() {
    assert_rejected(
        "a.tsv",
        "1,234\t5\n7\t6\n",
        "",
        "line 1, column 1: the comma in \"1,234\" may mark",
    );
    assert_rejected(
        "a.csv",
        "1.234;5\n7;6,5\n",
        "",
        "line 2, column 2: \"6,5\" has a comma, but \"1.234\"",
    );
    assert_rejected(
        "a.csv",
        "x;y\n1.234,5;2,5\n2.345,5;3,5\n",
        "",
        "expected a plain, finite number, got \"1.234,5\"",
    );
}

#[test]
fn large_numbers_are_read_unless_they_would_be_rounded() {
    assert_eq!(read("a.csv", "x,y\n6.02e23,1.5e17\n", "").items, ["[6.02e23, 1.5e17]"]);
    assert_rejected(
        "a.csv",
        "x,y\n1,2\n1,3\n9007199254740993,2\n",
        "",
        "line 4, column 1 (\"x\"): 9007199254740993 is too large",
    );
}
