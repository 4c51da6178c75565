//! What the rows of a table are for.

use std::sync::Arc;

use super::rows::RowNaming;
use super::{ExpectedContent, Header, InputOptions, Layout};
use crate::any::AnySpace;

/// Existing items, which further rows must match.
#[derive(Clone, Debug)]
pub struct Reference {
    pub(super) header: Arc<Header>,
    /// The space that validates each row. Without one, the rows are validated against each other.
    pub(super) space: Option<AnySpace>,
}

impl Reference {
    /// A reference for reading one partition of a collection whose header is known.
    pub fn from_header(header: Header) -> Self {
        Self { header: header.into(), space: None }
    }

    /// The header of the items.
    pub fn header(&self) -> &Header {
        &self.header
    }
}

/// What the rows of a table are for.
#[derive(Clone, Debug)]
pub enum Role {
    /// The items of a new index.
    Items,
    /// Queries.
    Queries(Reference),
    /// Items to add to existing ones.
    Additions(Reference),
    /// The items of one partition of a collection, whose header is already known.
    Partition(Reference),
}

impl Role {
    /// The existing items, if there are any.
    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Items => None,
            Self::Queries(reference) | Self::Additions(reference) | Self::Partition(reference) => {
                Some(reference)
            }
        }
    }

    /// The content that the table must have.
    pub fn expected_content(&self, options: &InputOptions) -> ExpectedContent {
        match self.reference() {
            Some(reference) => reference.header.expected_content(),
            None => options.expected_content(),
        }
    }

    pub(super) fn create_row_naming(&self, layout: Layout, options: &InputOptions) -> RowNaming {
        let noun = match self {
            _ if !layout.is_in_memory() => "row",
            Self::Queries(_) => "query",
            _ => "item",
        };
        RowNaming { noun, first_number: options.first_row_number }
    }
}
