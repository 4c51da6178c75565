//! A column of strings that is validated once, when it is complete.

use anyhow::{Context, Result};
use metric_core::items::Strings;

pub(super) struct TextColumn {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
}

impl Default for TextColumn {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0] }
    }
}

impl TextColumn {
    #[cfg(feature = "parquet")]
    pub fn try_reserve(&mut self, count: usize, byte_count: usize) -> Result<()> {
        self.offsets.try_reserve(count)?;
        Ok(self.bytes.try_reserve(byte_count)?)
    }

    #[inline(always)]
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.offsets.push(self.bytes.len());
    }

    pub fn finish(self) -> Result<Strings> {
        let text = String::from_utf8(self.bytes).ok();
        text.and_then(|text| Strings::from_parts(text, self.offsets))
            .context("a string is not UTF-8")
    }
}
