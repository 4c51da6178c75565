//! From a path to decompressed bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, anyhow};
use flate2::bufread::GzDecoder;

use super::check_byte_count;

pub type Source = BufReader<Box<dyn Read + Send>>;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

/// The bytes of a file, or of standard input for `-`, decompressed. A file of any size may be opened
/// if only its start is read.
pub fn open_source(path: &Path, reads_start_only: bool) -> Result<Source> {
    let mut source = if path == Path::new("-") {
        create_source(io::stdin())
    } else {
        let file = File::open(path)?;
        if !reads_start_only {
            check_byte_count(file.metadata()?.len())?;
        }
        create_source(file)
    };
    let has_gz_extension =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    if has_gz_extension || source.fill_buf()?.starts_with(GZIP_MAGIC) {
        source = create_source(GzipReader { member: Some(GzDecoder::new(source)) });
    }
    Ok(create_source(LimitedReader { source, byte_count: 0 }))
}

fn create_source(reader: impl Read + Send + 'static) -> Source {
    BufReader::with_capacity(1 << 16, Box::new(reader))
}

/// Fills `buffer`, or fails if the file ends first.
pub fn read_exact(source: &mut dyn BufRead, buffer: &mut [u8]) -> Result<()> {
    source.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow!("the file is truncated"),
        _ => error.into(),
    })
}

/// Decompresses consecutive gzip members. Unlike `MultiGzDecoder`, it accepts the zeros with which
/// tape and block devices pad a file, as `gzip` does.
struct GzipReader {
    member: Option<GzDecoder<Source>>,
}

impl Read for GzipReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.member.as_mut().filter(|_| !buffer.is_empty()) {
            let count = member.read(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            let has_next_member = skip_zeros(member.get_mut())?;
            let finished = self.member.take().filter(|_| has_next_member);
            self.member = finished.map(|finished| GzDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether any other byte follows.
fn skip_zeros(source: &mut Source) -> io::Result<bool> {
    loop {
        let bytes = source.fill_buf()?;
        let zero_count = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zero_count == 0 {
            return Ok(!bytes.is_empty());
        }
        source.consume(zero_count);
    }
}

/// Enforces the size limit on a compressed file or a pipe, which does not declare its size.
struct LimitedReader {
    source: Source,
    byte_count: u64,
}

impl Read for LimitedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.byte_count += count as u64;
        check_byte_count(self.byte_count).map_err(io::Error::other)?;
        Ok(count)
    }
}
