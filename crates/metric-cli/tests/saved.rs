//! Indexes that a release of the command saved give the same output, before and after they are saved again.

use std::fs;
use std::path::Path;
use std::process::Command;

fn run_command(directory: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_metric-search"));
    let output = command.current_dir(directory).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn format_2_files_give_their_recorded_output() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved/format-2");
    let output_directory = tempfile::tempdir().unwrap();
    let copy = output_directory.path().join("copy.index");
    let copy = copy.to_str().unwrap();
    let cases = fs::read_to_string(directory.join("cases.tsv")).unwrap();
    assert_eq!(cases.lines().count(), 10);
    for case in cases.lines() {
        let [name, _, queries] = case.split('\t').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let expected = fs::read_to_string(directory.join(format!("{name}.expected.tsv"))).unwrap();
        let original = format!("{name}.index");
        run_command(&directory, &["build", &original, "--output", copy]);
        for path in [&original, copy] {
            let output =
                run_command(&directory, &["search", path, "--queries", queries, "-k", "3"]);
            assert_eq!(output, expected, "{name}");
        }
    }
}
