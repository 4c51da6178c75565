//! The commands, run as a user runs them.

mod compare;
mod errors;
mod join;
mod tables;
mod workspace;

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A directory of files to run commands in.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn with_files(files: &[(&str, &str)]) -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| directory.write(name, text));
        directory
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, cause: &str) {
        let Output { status, stderr, .. } = self.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert!(
            matches!(status.code(), Some(1 | 2)) && message.contains(cause),
            "{line}: {message}"
        );
    }

    /// The JSON of `compare` with these arguments.
    #[track_caller]
    fn compare(&self, arguments: &str) -> Value {
        self.run(&format!("compare {arguments} --json out.json"));
        serde_json::from_str(&self.read("out.json")).unwrap()
    }
}

/// A line for each of `count` well-scattered numbers.
fn lines(count: u64, line: impl Fn(u64) -> String) -> String {
    (1..=count).map(|row| line((row * row).wrapping_mul(0x9e37_79b9_7f4a_7c15)) + "\n").collect()
}

/// Points whose coordinates are from 0 to 90.
fn points(count: u64) -> String {
    lines(count, |bits| format!("{}.5,{}.25", (bits >> 50) % 90, (bits >> 30) % 90))
}

fn matrix(count: u32, distance: impl Fn(u32, u32) -> String) -> String {
    let row = |a| (0..count).map(|b| distance(a, b)).collect::<Vec<_>>().join(",") + "\n";
    (0..count).map(row).collect()
}

/// An `.fvecs` or a `.bvecs` file of pairs.
fn vecs<const N: usize>(rows: impl IntoIterator<Item = [[u8; N]; 2]>) -> Vec<u8> {
    rows.into_iter().flat_map(|[x, y]| [&2_u32.to_le_bytes()[..], &x, &y].concat()).collect()
}
