//! Each error names its cause.

use crate::*;

#[test]
fn invalid_options_are_rejected() {
    let directory = TestDirectory::with_files(&[("d.csv", "1,2\n3,4\n"), ("w.txt", "a\nb\n")]);
    for (line, cause) in [
        ("pairs d.csv", "pairs needs --radius"),
        ("pairs d.csv --radius -1", ">= 0"),
        ("pairs d.csv --radius nan", ">= 0"),
        ("pairs d.csv --radius 1 -k 1", "pairs takes no -k"),
        ("pairs d.csv --radius 1 --groups --against d.csv", "cannot be used with"),
        ("pairs d.csv --radius 1 --index kd,ball", "takes one name"),
        ("pairs d.csv --radius 1 --index multi-index", "supports only Hamming"),
        ("pairs d.csv --similarity 0.5", "has no similarity"),
        ("pairs d.csv --similarity 2 --metric angular", "a value in [-1, 1]"),
        ("compare d.csv --index lessa", "laesa"),
        ("compare d.csv --recall 1", "below 1"),
        ("compare d.csv --limit 1", "has one item"),
        ("compare d.csv --tolerance 1", "--tolerance requires metric"),
        ("compare d.npy --columns 1", "apply only to tables"),
        ("compare d.csv --json d.csv", "would be overwritten"),
        ("compare d.csv --report no/r.html", "its directory does not exist"),
        ("compare none.csv", "none.csv: "),
        (
            "compare d.csv --metric levenshtein",
            "d.csv: metric \"levenshtein\" requires text, but the input holds vectors",
        ),
    ] {
        directory.assert_fails(line, cause);
    }
}

#[test]
fn invalid_item_is_named_by_its_line() {
    let zeros = format!("x,y\n{}\n0,0\n{}", points(30), points(30));
    let directory = TestDirectory::with_files(&[
        ("d.csv", &zeros),
        ("p.csv", "lat,lon\n1,2\n120,0\n"),
        ("q.csv", "\n1,2,3\n"),
    ]);
    // Whether or not it is held out as a query.
    for seed in 0..20 {
        let line = format!("compare d.csv --metric angular --seed {seed}");
        directory.assert_fails(&line, "d.csv: line 33: the item is all zeros");
    }
    directory.assert_fails("pairs p.csv --radius 1", "p.csv: line 3: the item has latitude 120");
    directory.assert_fails("search d.csv --queries q.csv", "q.csv: each row has length 3");
}

#[test]
fn non_metric_matrix_is_rejected() {
    let squares = matrix(50, |a, b| a.abs_diff(b).pow(2).to_string());
    for (text, cause) in [
        ("0,1,2\n1,0,1\n", "must be square, got 2 rows of 3 numbers"),
        (
            "0,1\n2,0\n",
            "line 2: the item is at distance 2 from item 0, but the reverse distance is 1",
        ),
        ("0,1\n1,5\n", "line 2: the item is at distance 5 from itself"),
        ("0,-1\n-1,0\n", "line 1: the item has -1.0 at position 1"),
        (&squares, "is not a metric"),
    ] {
        TestDirectory::with_files(&[("m.csv", text)])
            .assert_fails("pairs m.csv --metric precomputed --radius 1 --index laesa", cause);
    }
}

#[test]
fn failed_run_keeps_the_previous_output() {
    let directory =
        TestDirectory::with_files(&[("d.csv", "1,2\n3,oops\n5,6\n"), ("out.json", "old")]);
    directory.assert_fails("compare d.csv --json out.json", "d.csv: line 2, column 2");
    assert_eq!(directory.read("out.json"), "old");
    assert_eq!(fs::read_dir(directory.0.path()).unwrap().count(), 2);
}

#[test]
fn unrelated_file_is_never_replaced() {
    let directory = TestDirectory::with_files(&[("d.csv", "1,2\n3,4\n")]);
    for flag in ["--json", "--report"] {
        directory.assert_fails(&format!("compare {flag} d.csv"), "would be overwritten");
        for _ in 0..2 {
            directory.run(&format!("compare --limit 50 --index laesa {flag} out{flag}"));
        }
    }
    assert_eq!(directory.read("d.csv"), "1,2\n3,4\n");
}

#[cfg(unix)]
#[test]
fn output_keeps_file_mode_and_appends_to_streams() {
    use std::os::unix::fs::PermissionsExt;

    let directory = TestDirectory::with_files(&[("out.json", "{}"), ("log", "earlier\n")]);
    let (path, line) =
        (directory.0.path().join("out.json"), "compare --limit 50 --index laesa --json");
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    directory.run(&format!("{line} out.json"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(&path, PermissionsExt::from_mode(0o400)).unwrap();
    directory.assert_fails(&format!("{line} out.json"), "read-only");

    let log = fs::File::options().append(true).open(directory.0.path().join("log")).unwrap();
    assert!(
        directory.command(&format!("{line} /dev/stdout")).stdout(log).status().unwrap().success()
    );
    let log = directory.read("log");
    assert!(log.starts_with("earlier\n{") && log.contains("Recommendation"), "{log}");
}

#[cfg(target_os = "linux")]
#[test]
fn signal_during_output_leaves_no_file() {
    use std::os::unix::process::ExitStatusExt;

    let directory = TestDirectory::with_files(&[("a.txt", &"same\n".repeat(100_000))]);
    let directory_path = directory.0.path().canonicalize().unwrap();
    for signal in [2, 15] {
        let mut child =
            directory.command("pairs a.txt --radius 0 --output out.csv").spawn().unwrap();
        let is_output = |descriptor: std::fs::DirEntry| {
            let target = std::fs::read_link(descriptor.path()).unwrap_or_default();
            target.starts_with(&directory_path)
                && !target.ends_with("a.txt")
                && target != directory_path
        };
        while !std::fs::read_dir(format!("/proc/{}/fd", child.id()))
            .unwrap()
            .flatten()
            .any(is_output)
        {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        let script = format!("kill -{signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(std::fs::read_dir(&directory_path).unwrap().count(), 1);
    }
}
