//! Installs the peers, and runs them as processes.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

use crate::protocol::{Job, Trial};

const RUST: &str = "acap bk-tree fst gaoya kiddo mih-rs popcount spade symscan symspell vpsearch";
const PYTHON: &str = "faiss-binary faiss-flat faiss-hnsw faiss-ivf-panorama faiss-lsh \
                      faiss-multihash faiss-panorama nmslib pykdtree pynear pynndescent rapidfuzz \
                      scipy sklearn symphonyqg";

fn listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|peer| peer == name)
}

pub fn is_peer(name: &str) -> bool {
    listed(RUST, name) || listed(PYTHON, name)
}

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(file)
}

pub struct Peers {
    /// Where they are built.
    home: PathBuf,
    rust: OnceLock<Result<PathBuf>>,
    python: OnceLock<Result<PathBuf>>,
}

impl Peers {
    pub fn new(home: PathBuf) -> Self {
        Self { home, rust: OnceLock::new(), python: OnceLock::new() }
    }

    fn build_rust(&self) -> Result<PathBuf> {
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--quiet", "--manifest-path"]).arg(source("Cargo.toml"));
        cargo.arg("--target-dir").arg(&self.home).env("RUSTFLAGS", "-C target-cpu=native");
        finish(&mut cargo)?;
        Ok(self.home.join("release/peers"))
    }

    fn install_python(&self) -> Result<PathBuf> {
        let venv = self.home.join("venv");
        let python = venv.join("bin/python");
        finish(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"]);
        pip.arg(source("requirements.txt"));
        finish(pip.envs(["CFLAGS", "CXXFLAGS"].map(|flags| (flags, "-march=native"))))?;
        Ok(python)
    }

    /// Runs a job. `judge` sees each trial, and tells whether it reached the recall.
    pub fn run(&self, job: &Job, mut judge: impl FnMut(Trial) -> bool) -> Result<()> {
        fs::create_dir_all(&self.home)?;
        let (program, script) = if listed(RUST, &job.peer) {
            (self.rust.get_or_init(|| self.build_rust()), None)
        } else {
            (self.python.get_or_init(|| self.install_python()), Some(source("peers.py")))
        };
        let mut command = Command::new(program.as_ref().map_err(|error| anyhow!("{error:#}"))?);
        let threads = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"];
        command.args(script).arg(serde_json::to_string(job)?).envs(threads.map(|name| (name, "1")));
        command
            .env_remove("OPENBLAS_L2_SIZE")
            .envs(blas_kernel().map(|it| ("OPENBLAS_CORETYPE", it)));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut verdicts = child.stdin.take().context("no pipe to the peer")?;
        for line in BufReader::new(child.stdout.take().context("no pipe from the peer")?).lines() {
            writeln!(verdicts, "{}", judge(serde_json::from_str(&line?)?))?;
        }
        ensure!(child.wait()?.success(), "{} failed", job.peer);
        Ok(())
    }
}

/// The OpenBLAS in FAISS's wheel takes a processor that it does not know for a very old one.
fn blas_kernel() -> Option<&'static str> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return Some(if is_x86_feature_detected!("avx512vl") { "SkylakeX" } else { "Haswell" });
    }
    None
}

fn finish(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let status = command.stdout(std::io::stderr()).status();
    ensure!(status.with_context(|| format!("cannot start `{line}`"))?.success(), "`{line}` failed");
    Ok(())
}
