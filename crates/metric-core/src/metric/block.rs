//! The signatures of many items, from which a metric computes lower bounds in one call.

/// One byte of the [signatures](crate::Metric::summarize) of 64 items, or of 64 groups of them.
pub type Cells = [u8; Block::LANES];

/// For each byte of a signature, its minimum and its maximum in each of 64 lanes. Where a lane is
/// a single item, the two are the same.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The minimum values.
    pub low: &'a [Cells],
    /// The maximum values.
    pub high: &'a [Cells],
    /// A lane whose bound exceeds this is pruned, so its bound need not be tightened further.
    pub limit: f32,
}

impl Block<'_> {
    /// The number of lanes.
    pub const LANES: usize = 64;
}
