//! Lower bounds on the distance from the query to the items of a subtree, with their margins.

use metric_core::algorithm::{RoundedDistance, Tolerance};

use crate::tree::Node;

/// The maximum, or `a` if `b` is NaN. It is one instruction, where `f64::max` is three.
#[inline]
pub(crate) fn fast_max(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// d(q, b) − R.
#[inline]
pub(crate) fn covering_bound(b: &Node, to_b: f64, tolerance: Tolerance) -> f64 {
    tolerance.minus(to_b, b.radius.high())
}

/// How far a query at `distance` from a node lies outside a ring around it.
#[inline]
pub(crate) fn ring_bound(
    [inner, outer]: [RoundedDistance; 2],
    distance: f64,
    tolerance: Tolerance,
) -> f64 {
    fast_max(tolerance.minus(distance, outer.high()), tolerance.minus(inner.low(), distance))
}

/// The build assigns each item to its nearest child by rounded distances. This is how much farther
/// from `b` than from another node an item of `b` may truly be.
#[inline]
fn max_assignment_error(b: &Node, tolerance: Tolerance) -> f64 {
    -tolerance.minus(b.radius.high(), b.radius.high())
}

/// (d(q, b) − d(q, c)) / 2, for items that are no nearer to c than to b.
#[inline]
pub(crate) fn hyperbola_bound(b: &Node, to_b: f64, to_c: f64, tolerance: Tolerance) -> f64 {
    0.5 * (tolerance.minus(to_b, to_c) - max_assignment_error(b, tolerance))
}

/// (d(q, b)² − d(q, c)²) / 2 d(b, c), for such items in Hilbert space.
#[inline]
pub(crate) fn hyperplane_bound(
    b: &Node,
    to_b: f64,
    to_c: f64,
    b_to_c: RoundedDistance,
    tolerance: Tolerance,
) -> f64 {
    // Factored, since the squares could overflow or underflow.
    let to_b = fast_max(0.0, tolerance.low(to_b));
    let to_c = tolerance.high(to_c);
    let scale = 0.5 / tolerance.high(b_to_c.high());
    let margin =
        max_assignment_error(b, tolerance) * (2.0 * tolerance.high(b.radius.high()) * scale);
    (to_b - to_c) * ((to_b + to_c) * scale) - margin
}
