//! The shape of the workspace.

use std::path::Path;

use crate::*;

#[test]
fn a_sibling_depends_on_the_core_alone_and_the_catalogue_on_every_sibling() {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version", "1"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let members = metadata["packages"].as_array().unwrap();
    // Of every kind: for the library, its tests and its build.
    let members_used_by = |package: &Value| {
        let names = package["dependencies"].as_array().unwrap().iter().map(|it| &it["name"]);
        let names = names.filter(|&name| members.iter().any(|member| member["name"] == *name));
        names.filter(|&name| *name != package["name"]).cloned().collect::<Vec<_>>()
    };
    let named = |name| members.iter().find(|member| member["name"] == name).unwrap();
    let crates = Path::new(metadata["workspace_root"].as_str().unwrap()).join("crates");
    let is_sibling = |member: &&Value| {
        Path::new(member["manifest_path"].as_str().unwrap()).starts_with(&crates)
            && !member["name"].as_str().unwrap().starts_with("metric-")
    };

    assert!(members_used_by(named("metric-core")).is_empty());
    assert!(members.iter().filter(is_sibling).count() >= 12);
    for sibling in members.iter().filter(is_sibling) {
        let (name, mut used) = (&sibling["name"], members_used_by(sibling));
        used.dedup();
        assert_eq!(used, ["metric-core"], "{name}");
        assert!(members_used_by(named("metric-search")).contains(name), "{name} is not listed");
    }
}

/// The core's `lib.rs` lists its modules from the bottom up.
#[test]
fn the_cores_imports_run_one_way() {
    fn sources(path: &Path) -> Vec<String> {
        match std::fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
            Err(_) if path.ends_with("tests.rs") => Vec::new(),
            Err(_) => std::fs::read_to_string(path.with_extension("rs")).into_iter().collect(),
        }
    }
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("crates/metric-core/src");
    let lib = std::fs::read_to_string(directory.join("lib.rs")).unwrap();
    let modules = lib.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    let modules: Vec<_> = modules.collect();
    assert!(modules.len() >= 10);
    for (at, module) in modules.iter().enumerate() {
        for source in sources(&directory.join(module)) {
            // The front page of `algorithm` gathers all that an author needs, by `pub use`.
            for import in source.lines().filter_map(|line| line.strip_prefix("use crate::")) {
                let is_above = modules[at + 1..].iter().any(|above| import.starts_with(above));
                assert!(!is_above, "{module} imports {import}");
            }
        }
    }
}
