//! Which metrics can be hashed, and how.

use std::fmt;

use metric_core::Norm;
use metric_core::algorithm::{Law, Profile, ScratchVec, View};
use metric_core::items::Item;
use metric_core::prelude::*;

use super::functions::mix_bits;

/// A metric with a [`Family`] of hash functions of its own, for a [`CustomLsh`](super::CustomLsh).
///
/// ```
/// use hash_lsh::{CustomLsh, Family, Hashable, prelude::*};
///
/// /// The number of questions that two people answered differently.
/// struct Disagreement;
///
/// impl Metric<[u8; 20]> for Disagreement {
///     type Distance = usize;
///
///     fn distance(&self, a: &[u8; 20], b: &[u8; 20]) -> usize {
///         a.iter().zip(b).filter(|(a, b)| a != b).count()
///     }
/// }
///
/// impl Hashable<[u8; 20]> for Disagreement {
///     fn family<'a>(&'a self, answers: &'a [u8; 20]) -> Family<'a> {
///         // The answer to a question picked at random.
///         Family::custom(|seed| answers[(seed % 20) as usize].into(), |distance| 1.0 - distance / 20.0)
///     }
/// }
///
/// let index = CustomLsh::new(Space::new((0..=255).map(|answer| [answer; 20]), Disagreement)?)?;
/// assert_eq!(index.nearest(&[7; 20], 1)?, [Neighbor { id: 7, distance: 0 }]);
/// # Ok::<(), hash_lsh::Error>(())
/// ```
pub trait Hashable<T: Item + ?Sized>: Metric<T> {
    /// The family, applied to one item or query. It must be the same family for them all.
    fn family<'a>(&'a self, item: &'a T) -> Family<'a>;
}

/// A way to hash one item at random, so that near items tend to get the same value.
///
/// Each constructor says what the metric must satisfy for the recall to hold. Whatever the
/// family does, hits are evaluated with the metric itself.
pub struct Family<'a>(pub(super) FamilyKind<'a>);

pub(super) enum FamilyKind<'a> {
    Bits(ScratchVec<u8>),
    /// The characters or the bytes of a string.
    Symbols(ScratchVec<u32>),
    Tokens(ScratchVec<u32>),
    Coordinates,
    Custom {
        hash: Box<dyn Fn(u64) -> u64 + 'a>,
        collision: Box<dyn Fn(f64) -> f64 + 'a>,
    },
}

impl<'a> Family<'a> {
    /// One of the item's bits. The metric must be at least the number of bits that differ.
    pub fn bit_sampling(bytes: &[u8]) -> Self {
        let mut copy = ScratchVec::new();
        copy.extend_from_slice(bytes);
        Self(FamilyKind::Bits(copy))
    }

    /// The token that comes first in a random order. The metric must be at least the Jaccard
    /// distance of the sets of tokens.
    pub fn min_hash(tokens: impl IntoIterator<Item = u64>) -> Self {
        Self(FamilyKind::Tokens(tokens.into_iter().map(|token| mix_bits(token) as u32).collect()))
    }

    /// A hash of the [coordinates](Metric::coordinates) that the metric offers: a bit of their
    /// unary code under the L1 norm, and their side of a hyperplane under L2.
    pub fn coordinates() -> Self {
        Self(FamilyKind::Coordinates)
    }

    /// Any other family. `hash` gives the item's value under the function that a random seed picks.
    /// `collision` gives, for a distance, the minimum probability that another item within it has
    /// the same value.
    pub fn custom(hash: impl Fn(u64) -> u64 + 'a, collision: impl Fn(f64) -> f64 + 'a) -> Self {
        Self(FamilyKind::Custom { hash: Box::new(hash), collision: Box::new(collision) })
    }

    /// Whether a metric offers something to hash.
    pub(super) fn supports(profile: &Profile) -> bool {
        matches!(profile.law, Some(Law::BitHamming | Law::LetterHamming | Law::Jaccard))
            || profile.coordinates.is_some_and(|coordinates| {
                coordinates.tight && matches!(coordinates.norm, Norm::L1 | Norm::L2)
            })
    }

    /// The family for an item of such a metric.
    pub(super) fn from_view(view: View<'_>, profile: &Profile) -> Self {
        match (profile.law, view) {
            (Some(Law::BitHamming), _) => Self::bit_sampling(view.as_bytes()),
            (Some(Law::LetterHamming), View::Text(text)) => {
                Self(FamilyKind::Symbols(text.chars().map(u32::from).collect()))
            }
            (Some(Law::LetterHamming), View::Bytes(bytes)) => {
                Self(FamilyKind::Symbols(bytes.iter().copied().map(u32::from).collect()))
            }
            (Some(Law::Jaccard), View::Tokens(tokens)) => Self::min_hash(tokens.iter().copied()),
            (Some(Law::Jaccard), View::Bits(bytes)) => {
                let bytes = (0_u64..).zip(bytes).filter(|&(_, &byte)| byte != 0);
                Self::min_hash(bytes.flat_map(|(byte_index, byte)| {
                    (0..8)
                        .filter(move |bit| byte >> bit & 1 == 1)
                        .map(move |bit| 8 * byte_index + bit)
                }))
            }
            _ => Self::coordinates(),
        }
    }
}

impl fmt::Debug for Family<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").finish_non_exhaustive()
    }
}

impl<T: Item + ?Sized, M: Hashable<T>> Hashable<T> for Counted<M> {
    fn family<'a>(&'a self, item: &'a T) -> Family<'a> {
        self.inner().family(item)
    }
}
