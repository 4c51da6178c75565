//! Saving an index to a path.

use std::io::BufWriter;
use std::path::{Path, absolute};

use atomic_write_file::AtomicWriteFile;
use metric_search::Error;
use metric_search::input::{DatasetIndex, Result};

/// Replaces the file at `path`, or the target of a link there, once the new one is complete and synced.
pub fn save_index(index: &DatasetIndex, path: &Path) -> Result<()> {
    let target = path.canonicalize().or_else(|_| absolute(path));
    let mut writer = BufWriter::new(target.and_then(AtomicWriteFile::open).map_err(Error::Io)?);
    index.save(&mut writer)?;
    let file = writer.into_inner().map_err(|error| Error::Io(error.into_error()))?;
    Ok(file.commit().map_err(Error::Io)?)
}
