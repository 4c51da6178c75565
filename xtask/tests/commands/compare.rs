//! `compare`: its figures, its advice, its page and its snippets.

use std::collections::BTreeSet;
use std::path::Path;

use crate::*;

fn results(comparison: &Value) -> impl Iterator<Item = &Value> {
    comparison["results"].as_array().unwrap().iter()
}

fn result<'a>(comparison: &'a Value, index: &str) -> &'a Value {
    results(comparison).find(|result| result["index"] == index).unwrap()
}

#[test]
fn the_default_run_needs_no_files() {
    let directory = TestDirectory::with_files(&[]);
    let printed = directory.run("compare --limit 500 --json out.json");
    for part in ["speed-up", "Skipped:", "Recommendation: ", "[dependencies]", "fn main()"] {
        assert!(printed.contains(part), "{printed}");
    }
    let comparison = serde_json::from_str(&directory.read("out.json")).unwrap();
    // A scan ends early where it finds the query itself.
    assert!(result(&comparison, "scan")["distances_per_query"].as_f64().unwrap() > 490.0);
    assert_eq!(result(&comparison, "aesa-classic")["build_distances"], 500 * 499 / 2);
    assert!(result(&comparison, "lsh")["skipped"].as_str().unwrap().starts_with("supports only"));
    assert_eq!(result(&comparison, "lsh")["exact"], false);
    let thrifty = comparison["recommendation"]["if_costly"].as_str().unwrap();
    assert!(result(&comparison, thrifty)["distances_per_query"].as_f64().unwrap() < 100.0);
}

#[test]
fn one_seed_gives_the_same_counts_on_any_threads() {
    let directory = TestDirectory::with_files(&[("d.csv", &points(500))]);
    let counts = |options| {
        let comparison = directory.compare(&format!("d.csv {options}"));
        results(&comparison).map(|result| result["distances_per_query"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(counts("--seed 1 --threads 1"), counts("--seed 1 --threads 3"));
    assert_ne!(counts("--seed 1"), counts("--seed 2"));
}

#[test]
fn the_figures_of_an_approximate_index_follow_from_its_hits() {
    let codes = lines(2050, |bits| format!("{:04x}", bits >> 48));
    let (data, queries) = codes.split_at(2000 * 5);
    let directory = TestDirectory::with_files(&[("d.hex", data), ("q.hex", queries)]);
    let distances = |index| {
        let mut distances = vec![Vec::new(); 50];
        for row in directory
            .run(&format!("search d.hex --queries q.hex -k 3 --index {index}"))
            .lines()
            .skip(1)
        {
            let cells: Vec<usize> = row.split('\t').map(|cell| cell.parse().unwrap()).collect();
            distances[cells[0]].push(cells[2] as f64);
        }
        distances
    };
    let (mut found, mut short, mut ratios) = (0, 0, Vec::new());
    for (hits, truth) in distances("lsh-classic").iter().zip(distances("scan")) {
        found += hits.iter().filter(|&&distance| distance <= truth[2]).count();
        short += usize::from(hits.len() < 3);
        ratios.extend(
            hits.iter().zip(&truth).map(|(hit, truth)| hit / truth).filter(|it| it.is_finite()),
        );
    }
    assert!(0 < found && found < 150);
    let error = ratios.iter().sum::<f64>() / ratios.len() as f64 - 1.0;
    let comparison = directory.compare("d.hex --queries q.hex -k 3 --index lsh-classic");
    for (name, value) in [
        ("recall", found as f64 / 150.0),
        ("miss_ratio", short as f64 / 50.0),
        ("distance_error", error),
    ] {
        assert!(
            (result(&comparison, "lsh-classic")[name].as_f64().unwrap() - value).abs() < 1e-9,
            "{name}"
        );
    }
}

#[test]
fn a_quadratic_build_is_skipped_and_the_scan_is_left() {
    let comparison =
        TestDirectory::with_files(&[("d.csv", &points(60_000))]).compare("d.csv --index aesa");
    assert!(result(&comparison, "aesa")["skipped"].as_str().unwrap().contains("--limit"));
    assert!(
        comparison["recommendation"]["reason"].as_str().unwrap().starts_with("The scan is best")
    );
}

#[test]
fn a_rounded_matrix_is_compared_by_its_counts() {
    let distance = |a: u32, b: u32| {
        f64::from((a / 12).abs_diff(b / 12)).hypot((a % 12).abs_diff(b % 12).into())
    };
    let directory = TestDirectory::with_files(&[(
        "m.csv",
        &matrix(144, |a, b| format!("{:.2}", distance(a, b))),
    )]);
    for options in ["-k 3", "--limit 100"] {
        let comparison = directory.compare(&format!("m.csv --metric precomputed {options}"));
        let advice = &comparison["recommendation"];
        let [chosen, scan] =
            [advice["index"].as_str().unwrap(), "scan"].map(|name| result(&comparison, name));
        let count = |result: &Value, name: &str| result[name].as_f64().unwrap();
        let saved = count(scan, "distances_per_query") - count(chosen, "distances_per_query");
        assert_eq!(advice["break_even_queries"], (count(chosen, "build_distances") / saved).ceil());
    }
}

#[test]
fn an_exact_index_that_disagrees_fails_the_run() {
    // The query stands at 0 on a line, but claims to be on top of item 150 as well.
    let line = matrix(200, |a, b| (a.abs_diff(b) * 10).to_string());
    let query: Vec<_> =
        (0..200).map(|at| if at == 150 { 0 } else { 10 * at + 1 }.to_string()).collect();
    let directory = TestDirectory::with_files(&[("m.csv", &line), ("q.csv", &query.join(","))]);
    let command = "compare m.csv --queries q.csv --metric precomputed --index aesa-classic";
    directory
        .assert_fails(command, "aesa-classic is exact, but disagrees with the scan on query 0");
}

#[test]
fn the_report_stands_alone_and_keeps_text_as_text() {
    let directory =
        TestDirectory::with_files(&[("a&b'.csv", &points(300)), ("same.txt", "a\na\na\n")]);
    directory.run("compare a&b'.csv --index kd,graph,lsh --report r.html");
    let page = directory.read("r.html");
    let curves = page.split("Recall against time").last().unwrap().split("</svg>").next().unwrap();
    assert!(curves.contains("\ngraph\n") && curves.contains("\nlsh\n"));
    assert_eq!(page.matches("<svg").count(), 4);
    assert!(page.contains("a&#38;b&#39;.csv") && page.contains("intrinsic dimension"));
    for outside in ["<script", "<link", "src=", "href=", "url(", "a&b'"] {
        assert!(!page.contains(outside), "{outside}");
    }
    directory.run("compare same.txt --report r.html");
    assert!(directory.read("r.html").contains("The sampled distances are all equal"));
}

#[test]
fn every_index_is_exact_on_every_kind_of_item_and_its_snippet_compiles() {
    let directory = TestDirectory::with_files(&[
        ("d.csv", &points(60)),
        ("d.txt", &lines(60, |bits| format!("{:x} {:x}", bits >> 60, bits >> 40 & 15))),
        ("long.hex", &lines(60, |bits| format!("{bits:032x}"))),
        ("word.hex", &lines(60, |bits| format!("{bits:016x}"))),
        ("whole.csv", &matrix(60, |a, b| a.abs_diff(b).to_string())),
        ("real.csv", &matrix(60, |a, b| f64::from(a.abs_diff(b)).sqrt().to_string())),
    ]);
    let pairs = (1..60).map(|at| [at, at % 7]);
    directory.write("d.bvecs", vecs(pairs.clone().map(|pair| pair.map(u8::to_le_bytes))));
    directory
        .write("d.fvecs", vecs(pairs.map(|pair| pair.map(|byte| f32::from(byte).to_le_bytes()))));
    let metrics = [
        ("euclidean manhattan chebyshev angular jensen-shannon", "d.csv d.bvecs d.fvecs"),
        ("haversine", "d.csv"),
        ("hamming jaccard", "d.txt long.hex word.hex"),
        ("levenshtein damerau", "d.txt"),
        ("precomputed", "whole.csv real.csv"),
    ];
    let mut asks = ["-k 3", "--radius 2", "-k 3 --radius 0.5", "--radius inf"].iter().cycle();
    let (mut dependencies, mut program) = (BTreeSet::new(), String::new());
    let (mut listed, mut ran) = (BTreeSet::new(), BTreeSet::new());
    for (metrics, files) in metrics {
        for (metric, file) in
            metrics.split(' ').flat_map(|metric| files.split(' ').map(move |file| (metric, file)))
        {
            for result in results(
                &directory.compare(&format!("{file} --metric {metric} {}", asks.next().unwrap())),
            ) {
                listed.insert(result["index"].to_string());
                let Some(snippet) = result["snippet"].as_str() else { continue };
                assert!(result["exact"] == false || result["recall"] == 1.0, "{result}");
                ran.insert(result["index"].to_string());
                dependencies.insert(format!("{}\n", result["dependency"].as_str().unwrap()));
                program += &format!("mod at_{} {{\n{snippet}}}\n", program.len());
            }
        }
    }
    assert_eq!(ran, listed);
    // Checking them compiles the siblings once more, so only `.ci/run` asks for it.
    if std::env::var_os("CHECK_SNIPPETS").is_some() {
        check_crate(&String::from_iter(dependencies), &program);
    }
}

/// Type-checks a crate outside the workspace. Its directory is kept, so the next run is quick.
fn check_crate(dependencies: &str, program: &str) {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("snippets");
    let manifest =
        "[workspace]\n[package]\nname = \"snippets\"\nedition = \"2024\"\n[dependencies]\n";
    fs::create_dir_all(directory.join("src")).unwrap();
    fs::write(directory.join("Cargo.toml"), format!("{manifest}{dependencies}")).unwrap();
    fs::write(
        directory.join("src/lib.rs"),
        format!("#![deny(warnings)]\n#![allow(dead_code)]\n{program}"),
    )
    .unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.lock"), directory.join("Cargo.lock"))
        .unwrap();
    let arguments = ["check", "--quiet", "--offline", "--target-dir", "target"];
    let output =
        Command::new(env!("CARGO")).current_dir(directory).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn memory_is_capped_and_an_index_that_scans_is_not_recommended() {
    let directory =
        TestDirectory::with_files(&[("h.hex", &lines(9000, |bits| format!("{bits:016x}")))]);
    let comparison = directory.compare("h.hex");
    let reason = result(&comparison, "orchard-classic")["skipped"].as_str().unwrap();
    assert!(reason.contains("over 500 MB"), "{reason}");
    assert_eq!(result(&comparison, "tlaesa")["built"], "nothing");
    for choice in ["index", "if_costly"] {
        let name = comparison["recommendation"][choice].as_str().unwrap();
        assert!(name == "scan" || result(&comparison, name)["built"] != "nothing", "{name}");
    }
}
