//! `search` and `pairs`.

use std::io::Read;
use std::process::Stdio;

use crate::*;

#[test]
fn search_prints_hits_by_distance_and_then_id() {
    let directory = TestDirectory::with_files(&[
        ("w.txt", "cot\ndog\n\ncat\ncafé\n"),
        ("q.txt", "cat\ncafe\u{301}\n"),
    ]);
    let search = |options| directory.run(&format!("search w.txt --queries q.txt {options}"));
    let header = "query\tid\tdistance\tlabel\n";
    assert_eq!(search("--limit 1"), format!("{header}0\t0\t1\tcot\n1\t0\t3\tcot\n"));
    assert_eq!(
        search("--radius 1.5"),
        format!("{header}0\t2\t0\tcat\n0\t0\t1\tcot\n1\t3\t0\tcafé\n")
    );
    assert_eq!(search("--radius 1 -k 1"), format!("{header}0\t2\t0\tcat\n1\t3\t0\tcafé\n"));
    assert_eq!(search("-k 0"), header);
    assert_eq!(search("-k 18446744073709551615").lines().count(), 9);
}

#[test]
fn each_metric_accepts_its_item_types() {
    for (extension, item, query, metric, distance) in [
        ("csv", "3,4", "0,0", "euclidean", "5"),
        ("txt", "3 4", "0\t0", "manhattan", "7"),
        ("tsv", "x\ty\n3\t9", "y\tx\n5\t1", "chebyshev", "4"),
        ("csv", "2,0", "0,1", "angular", "1.570796"),
        ("csv", "2,0", "0,1", "jensen-shannon", "0.832554"),
        ("csv", "lon,lat\n10,60", "60,0", "haversine", "555.44"),
        ("hex", "00ff", "0fff", "hamming", "4"),
        ("hex", "ff000000000000ff", "00000000000000ff", "hamming", "8"),
        ("txt", "abc", "bbd", "hamming", "2"),
        ("csv", "1,0,1", "1,1,0", "hamming", "2"),
        ("hex", "0f", "03", "jaccard", "0.5"),
        ("txt", "a b c", "d c b b", "jaccard", "0.5"),
        ("fasta", ">a\nACGT", ">b\nagct", "levenshtein", "2"),
        ("txt", "on", "no", "damerau", "1"),
        ("csv", "0", "2.5", "precomputed", "2.5"),
    ] {
        let (data, queries) = (format!("d.{extension}"), format!("q.{extension}"));
        let directory = TestDirectory::with_files(&[(&data, item), (&queries, query)]);
        let found = directory.run(&format!("search {data} --queries {queries} --metric {metric}"));
        assert!(found.contains(&format!("\n0\t0\t{distance}")), "{metric}: {found}");
    }
}

#[test]
fn queries_need_not_have_the_id_column() {
    let directory = TestDirectory::with_files(&[
        ("d.csv", "id,x,y\n7,1,0.5\n"),
        ("q.txt", "1 0.5\n2 0.5\n3 0.5\n"),
    ]);
    for columns in ["x,y", "2-3"] {
        let found = directory.run(&format!("search d.csv --queries q.txt --columns {columns}"));
        assert_eq!(found, "query\tid\tdistance\tlabel\n0\t0\t0\t7\n1\t0\t1\t7\n2\t0\t2\t7\n");
    }
}

#[test]
fn queries_that_bytes_cannot_hold_are_not_rounded() {
    let directory = TestDirectory::with_files(&[("q.csv", "-0.5,4")]);
    directory.write("d.bvecs", vecs([[[3], [4]]]));
    assert_eq!(directory.run("search d.bvecs --queries q.csv"), "query\tid\tdistance\n0\t0\t3.5\n");
}

#[test]
fn printed_distance_is_an_inclusive_radius() {
    let directory = TestDirectory::with_files(&[("d.csv", "0.1,0.7"), ("q.csv", "0,0")]);
    directory.write("d.fvecs", vecs([[0.1_f32, 0.7].map(f32::to_le_bytes)]));
    for data in ["d.csv", "d.fvecs"] {
        let nearest = directory.run(&format!("search {data} --queries q.csv"));
        let radius = nearest.split_whitespace().last().unwrap();
        assert_eq!(
            directory.run(&format!("search {data} --queries q.csv --radius {radius}")),
            nearest
        );
    }
}

#[test]
fn similarity_threshold_is_inclusive() {
    let directory =
        TestDirectory::with_files(&[("s.txt", "a b c d\na b c d e\n"), ("v.csv", "4,3\n1,0\n")]);
    for arguments in ["s.txt --metric jaccard", "v.csv --metric angular"] {
        for (similarity, rows) in [(0.8, 2), (0.81, 1)] {
            let pairs = directory.run(&format!("pairs {arguments} --similarity {similarity}"));
            assert_eq!(pairs.lines().count(), rows, "{arguments}");
        }
    }
}

#[test]
fn pairs_and_groups() {
    let directory = TestDirectory::with_files(&[
        ("a.hex", "f0 far\n00 p\n03 q\tr\n0f s\n"),
        ("b.hex", "0e\nf1\n"),
    ]);
    assert_eq!(
        directory.run("pairs a.hex --radius 2"),
        "a\tb\tdistance\tlabel_a\tlabel_b\n1\t2\t2\tp\tq r\n2\t3\t2\tq r\ts\n"
    );
    assert_eq!(
        directory.run("pairs a.hex --radius 2 --groups"),
        "group\tid\tlabel\n1\t1\tp\n1\t2\tq r\n1\t3\ts\n"
    );
    assert_eq!(
        directory.run("pairs a.hex --radius 1 --against b.hex"),
        "a\tb\tdistance\tlabel_a\n0\t1\t1\tfar\n3\t0\t1\ts\n"
    );
}

#[test]
fn results_do_not_depend_on_index_or_threads() {
    let codes = lines(3000, |bits| format!("{:06x}", bits >> 40));
    let directory = TestDirectory::with_files(&[
        ("d.csv", &points(3000)),
        ("d.hex", &codes),
        ("d.txt", &codes),
    ]);
    for data in ["d.csv", "d.hex", "d.txt"] {
        for command in
            [format!("pairs {data} --radius 2"), format!("search {data} --queries {data} -k 3")]
        {
            let scanned = directory.run(&format!("{command} --index scan --threads 1"));
            assert!(
                scanned.lines().count() > 10 && directory.run(&command) == scanned,
                "{command}"
            );
        }
    }
}

#[test]
fn broken_pipe_is_not_an_error() {
    let directory = TestDirectory::with_files(&[("d.csv", &points(2000))]);
    let mut command =
        directory.command("pairs d.csv --radius 1000 --metric euclidean --index scan");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
}

#[test]
fn labels_stay_text() {
    let directory =
        TestDirectory::with_files(&[("d.txt", "\"open\n=1+2\n-5\n"), ("q.txt", "\"open\n")]);
    assert_eq!(
        directory.run("search d.txt --queries q.txt -k 3"),
        "query\tid\tdistance\tlabel\n0\t0\t0\t\"\"\"open\"\n0\t1\t5\t'=1+2\n0\t2\t5\t-5\n"
    );
}

#[test]
fn budget_limits_the_distance_count() {
    let directory = TestDirectory::with_files(&[("d.csv", &points(500)), ("q.csv", &points(20))]);
    let read_stats = |options| {
        let line = format!("search d.csv --queries q.csv -k 5 --index scan --stats{options}");
        String::from_utf8(directory.command(&line).output().unwrap().stderr).unwrap()
    };
    assert!(read_stats("").contains("20 queries, of which 0 were not exact"));
    assert!(read_stats(" --budget 7").contains("20 were not exact: 140 distance computations"));
    directory.write("few.csv", points(3));
    directory.write("d.csv", points(5000));
    directory.assert_fails("search d.csv --index graph --tune few.csv", "at least 16");
}

#[test]
fn queries_that_float32_cannot_hold_are_not_rounded() {
    let directory = TestDirectory::with_files(&[("q.csv", "1700000001,0")]);
    directory.write("d.fvecs", vecs([[1.7e9_f32, 0.0].map(f32::to_le_bytes)]));
    assert_eq!(directory.run("search d.fvecs --queries q.csv"), "query\tid\tdistance\n0\t0\t1\n");
    directory.run("build d.fvecs --output d.index");
    directory.assert_fails("search d.index --queries q.csv", "float32");
}
