#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{Builder, Indexed, Options};
use metric_core::engines::boxes::{BoxIndex, Group, SplitRule};

/// The SR-tree. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type SrTree<T, M> = Indexed<T, M, SrPages>;

/// The settings of an [`SrTree`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct SrTreeBuilder {
    page_items: Option<usize>,
    options: Options,
}

impl SrTreeBuilder {
    /// Sets how many items fill a leaf page: at least 16. The default is 64.
    pub fn page_items(self, count: usize) -> Self {
        Self { page_items: Some(count), ..self }
    }
}

impl Builder for SrTreeBuilder {
    type Structure = SrPages;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// What an [`SrTree`] builds.
pub type SrPages = BoxIndex<PageSplit>;

/// The rule of an [`SrTree`]: fill each page, and bound it by a box and a sphere.
#[derive(Debug)]
pub struct PageSplit;

impl SplitRule for PageSplit {
    type Builder = SrTreeBuilder;
    const NAME: &'static str = "sr";
    const HAS_SPHERES: bool = true;

    fn select_leaf_size(settings: &SrTreeBuilder, _: usize) -> Result<usize> {
        match settings.page_items.unwrap_or(64) {
            page_size @ ..16 => Err(Error::parameter("page_items", page_size, "a value >= 16")),
            page_size => Ok(page_size),
        }
    }

    /// Divides a group between the children of one page, so that all but one are full.
    fn split_group(group: Group<'_>, page_size: usize) -> Vec<Group<'_>> {
        group.bisect(page_size, |part, middle| {
            let axis = part.find_widest_axis();
            part.split_at_rank(axis, middle, middle..=middle)
        })
    }
}
