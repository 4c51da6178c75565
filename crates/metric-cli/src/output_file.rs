//! Output files, which are replaced atomically.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use crate::pending_file::PendingFile;

/// The extensions and the first bytes by which a file is recognized as earlier output, which may be replaced.
#[derive(Clone, Copy)]
pub struct FileSignature {
    pub extensions: &'static [&'static str],
    pub prefixes: &'static [&'static str],
}

/// Rejects, before any work, an output that cannot be written or that would replace another file.
pub fn check_path<'a>(
    path: &Path,
    signature: FileSignature,
    other_paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let name = path.display();
    let target = resolve_path(path)?;
    let is_taken =
        other_paths.into_iter().flat_map(|path| resolve_path(path)).any(|other| other == target);
    ensure!(!is_taken, "{name}: the file is named twice, and would be overwritten");
    if is_stream(path) {
        Ok(())
    } else {
        check_file(&target, signature).with_context(|| name.to_string())
    }
}

fn check_file(path: &Path, signature: FileSignature) -> Result<()> {
    ensure!(!path.is_dir(), "the path is a directory");
    ensure!(path.parent().is_some_and(Path::is_dir), "its directory does not exist");
    let Ok(metadata) = path.metadata() else { return Ok(()) };
    ensure!(!metadata.permissions().readonly(), "the file is read-only");
    let mut start = Vec::new();
    File::open(path)?.take(32).read_to_end(&mut start)?;
    let extension = path.extension().unwrap_or_default();
    ensure!(
        signature.extensions.iter().any(|expected| extension.eq_ignore_ascii_case(expected))
            || start.is_empty()
            || signature.prefixes.iter().any(|prefix| start.starts_with(prefix.as_bytes())),
        "the file is not a .{} file, and would be overwritten; name a new file for the output",
        signature.extensions[0]
    );
    Ok(())
}

/// Whether the path is a device, a pipe, or an open file of this process. Those are appended to.
fn is_stream(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/fd", "/dev/stderr", "/proc"].iter().any(|prefix| path.starts_with(prefix));
    is_descriptor || is_stdout(path) || path.exists() && !path.is_file() && !path.is_dir()
}

fn is_stdout(path: &Path) -> bool {
    let compare_handles = || io::Result::Ok(Handle::from_path(path)? == Handle::stdout()?);
    path.is_file() && compare_handles().unwrap_or(false)
}

/// Where an output goes. A file replaces its target only when it is [finished](Self::finish).
pub enum Sink {
    Stream(Box<dyn Write>),
    File(PendingFile),
}

impl Sink {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|&path| path != "-" && !is_stdout(path)) else {
            return Ok(Self::Stream(Box::new(io::stdout().lock())));
        };
        let sink = if is_stream(path) {
            fs::OpenOptions::new().append(true).open(path).map(|file| Self::Stream(Box::new(file)))
        } else {
            resolve_path(path).and_then(|path| PendingFile::open(&path)).map(Self::File)
        };
        sink.with_context(|| path.display().to_string())
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Stream(mut stream) => stream.flush(),
            Self::File(file) => file.commit(),
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::File(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let mut sink = Sink::open(Some(path))?;
    sink.write_all(text.as_bytes())
        .and_then(|()| sink.finish())
        .with_context(|| path.display().to_string())
}

fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| absolute(path))
}
