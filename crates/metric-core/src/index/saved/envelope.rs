//! The container format: a magic number, a version, a length, a body and a checksum.

use std::convert::Infallible;
use std::io::{self, BufWriter, Read, Write};

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::codec::create_malformed_error;
use crate::error::{LoadError, Result};

const MAGIC: [u8; 8] = *b"\x89METRIC\n";
const VERSION: u32 = 2;

/// Writes a value in its container. The body is its postcard encoding, which is never held in memory.
pub fn write(writer: &mut dyn Write, body: &impl Serialize) -> Result<()> {
    let length = postcard::serialized_size(body).map_err(create_malformed_error)? as u64;
    let mut output = ChecksumWriter {
        writer: BufWriter::new(writer),
        hasher: crc32fast::Hasher::new(),
        result: Ok(()),
    };
    output.write_bytes(&[&MAGIC[..], &VERSION.to_le_bytes(), &length.to_le_bytes()].concat());
    postcard::serialize_with_flavor(body, &mut output).map_err(create_malformed_error)?;
    output.write_bytes(&output.hasher.clone().finalize().to_le_bytes());
    output.result?;
    Ok(output.writer.flush()?)
}

/// Writes bytes and sums them. It keeps the first error, and then writes nothing more.
struct ChecksumWriter<'a> {
    writer: BufWriter<&'a mut dyn Write>,
    hasher: crc32fast::Hasher,
    result: io::Result<()>,
}

impl ChecksumWriter<'_> {
    fn write_bytes(&mut self, bytes: &[u8]) {
        if self.result.is_ok() {
            self.hasher.update(bytes);
            self.result = self.writer.write_all(bytes);
        }
    }
}

impl Flavor for &mut ChecksumWriter<'_> {
    type Output = ();
    type PushError = Infallible;
    type FinalizeError = Infallible;

    fn try_extend(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.write_bytes(bytes);
        Ok(())
    }

    fn try_push(&mut self, byte: u8) -> Result<(), Infallible> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> Result<(), Infallible> {
        Ok(())
    }
}

/// Returns the format version and the body. Nothing past the checksum is read.
pub fn read(mut reader: impl Read) -> Result<(u32, Vec<u8>)> {
    // The buffer grows with the bytes that arrive, and not by the length that the file declares.
    read_container(&mut |max_length| {
        let mut bytes = Vec::new();
        reader.by_ref().take(max_length).read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}

fn read_container(read_bytes: &mut dyn FnMut(u64) -> Result<Vec<u8>>) -> Result<(u32, Vec<u8>)> {
    let magic = read_bytes(8)?;
    if !MAGIC.starts_with(&magic) {
        return Err(LoadError::Magic.into());
    }
    let version = u32::from_le_bytes(to_array(read_bytes(4)?)?);
    if !(1..=VERSION).contains(&version) {
        return Err(LoadError::Version(version).into());
    }
    let length = to_array(read_bytes(8)?)?;
    let body = read_bytes(u64::from_le_bytes(length))?;
    let header = [&magic[..], &version.to_le_bytes(), &length].concat();
    if to_array(read_bytes(4)?)? != compute_checksum(&header, &body) {
        return Err(LoadError::Checksum.into());
    }
    Ok((version, body))
}

fn to_array<const N: usize>(bytes: Vec<u8>) -> Result<[u8; N], LoadError> {
    bytes.try_into().map_err(|_| LoadError::Truncated)
}

fn compute_checksum(header: &[u8], body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(header);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}
