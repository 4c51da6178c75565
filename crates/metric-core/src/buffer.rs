//! Large arrays on huge pages, so that reading them at random seldom misses the TLB.

use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

/// Sixteen words on one cache line.
#[cfg(any(feature = "codes", feature = "boxes"))]
#[derive(Clone, Copy, Debug, Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct CacheLine(pub(crate) [u32; 16]);

/// An array of fixed length. On Linux, one of at least 2 MiB asks for transparent huge pages.
///
/// It is saved as its bytes, so its elements must have the same layout in every build.
pub struct HugePageBuffer<T: Pod>(Storage<T>);

enum Storage<T> {
    Heap(Vec<T>),
    /// An anonymous mapping, and the range of its bytes that is in use.
    #[cfg(target_os = "linux")]
    Mapped(memmap2::MmapMut, std::ops::Range<usize>),
}

impl<T: Pod> HugePageBuffer<T> {
    /// An array of `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        #[cfg(target_os = "linux")]
        if let Some((mapping, range)) = map_huge_pages(len * size_of::<T>()) {
            return Self(Storage::Mapped(mapping, range));
        }
        Self(Storage::Heap(vec![T::zeroed(); len]))
    }

    /// An array of these elements.
    pub fn from_elements(elements: impl ExactSizeIterator<Item = T>) -> Self {
        let mut buffer = Self::zeroed(elements.len());
        for (target, element) in buffer.iter_mut().zip(elements) {
            *target = element;
        }
        buffer
    }
}

/// Maps `byte_count` zeros that start on a huge page. It is `None` if they would not fill one.
#[cfg(target_os = "linux")]
fn map_huge_pages(byte_count: usize) -> Option<(memmap2::MmapMut, std::ops::Range<usize>)> {
    const HUGE_PAGE_SIZE: usize = 2 << 20;
    if byte_count < HUGE_PAGE_SIZE {
        return None;
    }
    // The padding is never touched, so it takes no memory.
    let mapping = memmap2::MmapMut::map_anon(byte_count + HUGE_PAGE_SIZE).ok()?;
    let start = mapping.as_ptr().addr().wrapping_neg() % HUGE_PAGE_SIZE;
    // This fails if the kernel has no transparent huge pages, and the mapping works without them.
    let _ = mapping.advise_range(memmap2::Advice::HugePage, start, byte_count);
    Some((mapping, start..start + byte_count))
}

impl<T: Pod> Deref for HugePageBuffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Heap(elements) => elements,
            #[cfg(target_os = "linux")]
            Storage::Mapped(mapping, range) => bytemuck::cast_slice(&mapping[range.clone()]),
        }
    }
}

impl<T: Pod> DerefMut for HugePageBuffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Storage::Heap(elements) => elements,
            #[cfg(target_os = "linux")]
            Storage::Mapped(mapping, range) => {
                bytemuck::cast_slice_mut(&mut mapping[range.clone()])
            }
        }
    }
}

impl<T: Pod> Default for HugePageBuffer<T> {
    fn default() -> Self {
        Self::zeroed(0)
    }
}

impl<T: Pod> Clone for HugePageBuffer<T> {
    fn clone(&self) -> Self {
        Self::from_elements(self.iter().copied())
    }
}

impl<T: Pod> fmt::Debug for HugePageBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HugePageBuffer").field("len", &self.len()).finish()
    }
}

#[cfg(feature = "serde")]
impl<T: Pod> serde::Serialize for HugePageBuffer<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(self))
    }
}

#[cfg(feature = "serde")]
impl<'de, T: Pod> serde::Deserialize<'de> for HugePageBuffer<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(serde::de::Error::invalid_length(bytes.len(), &"complete elements"));
        }
        let mut buffer = Self::zeroed(bytes.len() / size_of::<T>());
        bytemuck::cast_slice_mut(&mut buffer).copy_from_slice(bytes);
        Ok(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffer_holds_its_elements_below_and_above_the_huge_page_size() {
        for len in [0, 1, 1000, (1 << 19) - 1, 1 << 19, (1 << 20) + 3] {
            assert!(HugePageBuffer::<u32>::zeroed(len as usize).iter().all(|&x| x == 0));
            let buffer = HugePageBuffer::<u32>::from_elements(0..len).clone();
            assert!(buffer.iter().copied().eq(0..len), "len = {len}");
        }
    }
}
