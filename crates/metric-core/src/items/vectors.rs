use super::{Item, Push, Store};
use crate::error::{Error, ItemError, Result};
use crate::simd::prefetch;

/// Vectors of one length, stored contiguously in one buffer.
#[derive(Clone, Debug)]
pub struct Vectors<E> {
    elements: Vec<E>,
    /// Zero until the first vector sets it.
    dimension: usize,
    len: usize,
}

impl<E> Vectors<E> {
    /// The vectors stored contiguously in `elements`, taken without a copy.
    pub fn from_flat(elements: Vec<E>, dimension: usize) -> Result<Self> {
        if dimension == 0 || !elements.len().is_multiple_of(dimension) {
            let expected = format!("a divisor of the element count {}", elements.len());
            return Err(Error::parameter("dimension", dimension, expected));
        }
        Ok(Self { len: elements.len() / dimension, elements, dimension })
    }

    /// The length of each vector, or 0 if none has been pushed and no dimension was given.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// All the elements, in row-major order.
    pub fn as_flat(&self) -> &[E] {
        &self.elements
    }
}

impl<E> Default for Vectors<E> {
    fn default() -> Self {
        Self { elements: Vec::new(), dimension: 0, len: 0 }
    }
}

impl<E: Send + Sync> Item for [E] {
    type Store = Vectors<E>;
}

impl<E: Send + Sync> Store<[E]> for Vectors<E> {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn get(&self, id: usize) -> &[E] {
        &self.elements[id * self.dimension..][..self.dimension]
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch(self.get(id));
    }

    #[inline]
    fn check(&self, item: &[E]) -> Result<(), ItemError> {
        match (item.len(), self.dimension) {
            (0, 0) => Err(ItemError::Empty),
            (found, expected) if found == expected || expected == 0 => Ok(()),
            (found, expected) => Err(ItemError::Length { found, expected }),
        }
    }
}

impl<E: Clone + Send + Sync> Push<[E]> for Vectors<E> {
    fn push(&mut self, item: &[E]) {
        self.elements.extend_from_slice(item);
        self.dimension = item.len();
        self.len += 1;
    }
}

#[cfg(feature = "serde")]
impl<E: serde::Serialize> serde::Serialize for Vectors<E> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.dimension, &self.elements).serialize(serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de, E: serde::Deserialize<'de>> serde::Deserialize<'de> for Vectors<E> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <(usize, Vec<E>)>::deserialize(deserializer)? {
            (0, elements) if elements.is_empty() => Ok(Self::default()),
            (dimension, elements) => {
                Self::from_flat(elements, dimension).map_err(serde::de::Error::custom)
            }
        }
    }
}
