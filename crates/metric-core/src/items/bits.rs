use bytemuck::TransparentWrapper;

use super::{Item, Push, Store, Vectors};
use crate::error::ItemError;

/// A bit string: a view of bytes, eight bits to each. Its length is counted in bytes.
#[derive(Debug, PartialEq, Eq, Hash, TransparentWrapper)]
#[repr(transparent)]
pub struct Bits([u8]);

impl Bits {
    /// Views bytes as a bit string.
    #[inline(always)]
    pub fn new<B: AsRef<[u8]> + ?Sized>(bytes: &B) -> &Self {
        Self::wrap_ref(bytes.as_ref())
    }

    /// The bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Bits {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Bit strings of one length, stored contiguously in one buffer.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct BitStrings(Vectors<u8>);

impl BitStrings {
    /// The strings that are these rows of bytes.
    pub fn new(rows: Vectors<u8>) -> Self {
        Self(rows)
    }

    /// The concatenation of the strings.
    pub fn as_flat(&self) -> &[u8] {
        self.0.as_flat()
    }
}

impl Item for Bits {
    type Store = BitStrings;
}

impl Store<Bits> for BitStrings {
    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn get(&self, id: usize) -> &Bits {
        Bits::new(self.0.get(id))
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        self.0.prefetch(id);
    }

    #[inline]
    fn check(&self, item: &Bits) -> Result<(), ItemError> {
        self.0.check(&item.0)
    }
}

impl Push<Bits> for BitStrings {
    fn push(&mut self, item: &Bits) {
        self.0.push(&item.0);
    }
}
