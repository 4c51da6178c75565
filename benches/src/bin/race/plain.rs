//! Items as the plain files that peers read.

use std::io::{Result, Write};

use metric_core::prelude::*;
use metric_search::any::Storable;

use crate::protocol::Format;

pub trait Plain: Storable {
    const FORMAT: Format;

    fn write(&self, out: &mut dyn Write) -> Result<()>;

    /// The numbers in a row.
    fn width(&self) -> usize {
        size_of_val(self)
    }
}

impl Plain for str {
    const FORMAT: Format = Format::Lines;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{self}")
    }
}

impl Plain for [String; 4] {
    const FORMAT: Format = Format::Lines;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", self.join("\t"))
    }
}

impl Plain for TokenSet {
    const FORMAT: Format = Format::Lines;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.hashes().iter().try_for_each(|hash| write!(out, "{hash} "))?;
        writeln!(out)
    }
}

impl Plain for [u8] {
    const FORMAT: Format = Format::Uint8;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all(self)
    }
}

impl Plain for Bits {
    const FORMAT: Format = Format::Uint8;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all(self.as_bytes())
    }
}

impl Plain for u64 {
    const FORMAT: Format = Format::Uint8;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all(&self.to_le_bytes())
    }
}

impl Plain for [f32] {
    const FORMAT: Format = Format::Float32;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.iter().try_for_each(|x| out.write_all(&x.to_le_bytes()))
    }

    fn width(&self) -> usize {
        self.len()
    }
}

impl Plain for LatLon {
    const FORMAT: Format = Format::Float64;

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all([self.lat, self.lon].map(f64::to_le_bytes).as_flattened())
    }

    fn width(&self) -> usize {
        2
    }
}
