//! Joins of tables, and saved indexes.

use crate::*;

fn firms() -> TestDirectory {
    TestDirectory::with_files(&[
        (
            "a.csv",
            "id,name,city\n7,Müller GmbH,Bonn\n8,,Bonn\n9,Acme,Rome\n10,Acne,Bonn\n11,Acre,Rome\n",
        ),
        ("b.csv", "city,company,ref\nBonn,ACME.,=x\nRome,Nobody,y\nBonn,muller gmbh,z\n"),
    ])
}

const JOIN: &str = "--queries b.csv --query-columns company --radius 1 --unmatched --keep id,ref";
const READING: &str = "--columns name --fold --skip-bad --same city";
const JOINED: &str = "query\tid\tdistance\tlabel\tquery_ref\titem_id
0\t3\t1\tAcne\t'=x\t10
1\t\t\t\ty\t
2\t0\t0\tMüller GmbH\tz\t7
";

#[test]
fn join_applies_output_columns_blocking_and_positions() {
    let directory = firms();
    assert_eq!(directory.run(&format!("search a.csv {READING} {JOIN}")), JOINED);
    directory.assert_fails("pairs a.csv --columns name --radius 1", "line 3, column 2 (\"name\")");
    directory.assert_fails(
        "search a.csv --columns name --skip-bad --keep ref",
        "invalid --keep: no column is named \"ref\"",
    );
    directory.run(&format!("search a.csv {READING} {JOIN} --output out.jsonl"));
    let second =
        r#"{"query":1,"id":null,"distance":null,"label":null,"query_ref":"y","item_id":null}"#;
    assert_eq!(directory.read("out.jsonl").lines().nth(1), Some(second));
    directory.assert_fails(&format!("search a.csv {READING} {JOIN} --output b.csv"), "overwritten");
}

#[test]
fn saved_index_keeps_its_schema() {
    let directory = firms();
    directory.run(&format!("build a.csv {READING} --keep id --output a.index"));
    assert_eq!(directory.run(&format!("search a.index {JOIN}")), JOINED);
    directory
        .assert_fails("search a.index --metric damerau", "was built with metric \"levenshtein\"");
    directory.assert_fails("build a.csv --output a.tsv", "must end in .index");
    directory.run("build a.csv --columns name --skip-bad --keep all --output all.index");
    directory.run("build all.index --keep id --output id.index");
    directory.assert_fails("search id.index --keep city", "no column is named");
    // The first release of this file must open for ever.
    directory.write("kept.index", include_bytes!("firms.index"));
    assert_eq!(directory.run(&format!("search kept.index {JOIN}")), JOINED);
}

#[test]
fn each_item_finds_its_nearest_others_and_its_cluster() {
    let directory = TestDirectory::with_files(&[("w.txt", "cat\ncot\ndot\nhorse\n")]);
    assert_eq!(
        directory.run("search w.txt --radius 1 -k 1 --to csv"),
        "query,id,distance,label\n0,1,1,cot\n1,0,1,cat\n2,1,1,cot\n"
    );
    let clusters = |order| {
        directory.run(&format!("pairs w.txt --radius 1 --clusters --to csv --order {order}"))
    };
    assert_eq!(clusters("file"), "cluster,id,label\n0,0,cat\n0,1,cot\n2,2,dot\n3,3,horse\n");
    assert_eq!(clusters("neighbors"), "cluster,id,label\n1,1,cot\n1,0,cat\n1,2,dot\n3,3,horse\n");
}

#[test]
fn similarities_are_printed_and_invalid_items_skipped() {
    let directory =
        TestDirectory::with_files(&[("v.csv", "0,0\n4,3\n1,0\n"), ("t.txt", "abcd\nABC\n")]);
    let pairs = directory.run("pairs v.csv --metric cosine --similarity 0.8 --skip-bad");
    let cells: Vec<f64> =
        pairs.split_whitespace().skip(4).map(|cell| cell.parse().unwrap()).collect();
    assert!(
        cells[..2] == [1.0, 2.0] && (cells[2] - 0.2).abs() < 1e-12 && cells[3] == 0.8,
        "{pairs}"
    );
    let pairs = directory.run("pairs t.txt --fold --tokens 3grams --similarity 0.5");
    assert_eq!(pairs, "a\tb\tdistance\tlabel_a\tlabel_b\tsimilarity\n0\t1\t0.5\tabcd\tABC\t0.5\n");
}

#[test]
fn distance_matrix_must_be_declared_and_may_be_rounded() {
    let directory =
        TestDirectory::with_files(&[("m.csv", "1e-8,0.5,0.7\n0.5,-2e-16,0.4\n0.7,0.4,0\n")]);
    directory.assert_fails("pairs m.csv --radius 0.5", "--metric precomputed");
    assert_eq!(
        directory.run("pairs m.csv --radius 0.5 --metric precomputed"),
        "a\tb\tdistance\n0\t1\t0.5\n1\t2\t0.4\n"
    );
}
