//! The two cursors that move outward through the sorted rows.

/// A position that moves in one direction. It is out of range once it passes either end.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub(crate) position: usize,
    step: isize,
}

impl Cursor {
    /// An ascending cursor at `center`, and a descending one before it. A search replaces each with
    /// `None` when its side ends.
    #[inline]
    pub(crate) fn create_pair(center: usize) -> [Option<Self>; 2] {
        let ascending = Self { position: center, step: 1 };
        let descending = Self { position: center.wrapping_sub(1), step: -1 };
        [Some(ascending), Some(descending)]
    }

    #[inline]
    pub(crate) fn is_ascending(self) -> bool {
        self.step > 0
    }

    #[inline]
    pub(crate) fn advance(self) -> Self {
        Self { position: self.position.wrapping_add_signed(self.step), ..self }
    }
}
