//! Self-describing files: a header with the types, and then the file of an [`Updatable`].

use std::io::{Read, Write};

use metric_core::algorithm::envelope;
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_core::{Error, LoadError, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{AnyIndex, AnySpace, Items, Kind, Storable};
use crate::Auto;
use crate::catalogue::MetricEntry;

/// Written where other files name their index, so that loading the wrong kind is a clear error.
const CONTAINER_NAME: &str = "any index";

#[derive(Serialize, Deserialize)]
struct TypeHeader<'a> {
    name: &'a str,
    metric: &'a str,
    kind: Option<Kind>,
    #[serde(with = "serde_bytes")]
    attachment: &'a [u8],
}

fn create_malformed_error(cause: impl ToString) -> Error {
    LoadError::Malformed(cause.to_string()).into()
}

impl AnyIndex {
    /// Writes the index with its types, and an `attachment` of your own, such as labels.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] if its metric is not in the catalogue, and [`Error::Io`].
    pub fn save(&self, mut writer: impl Write, attachment: &[u8]) -> Result<()> {
        let space = self.space();
        let metric = MetricEntry::named(space.metric())?.name;
        let kind = space.items().kind();
        envelope::write(
            &mut writer,
            &TypeHeader { name: CONTAINER_NAME, metric, kind, attachment },
        )?;
        self.0.save(&mut writer)
    }

    /// Reads an index and its attachment.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file is damaged, or [`save`](Self::save) did not write it.
    pub fn load(mut reader: impl Read) -> Result<(Self, Vec<u8>)> {
        let (_, bytes) = envelope::read(&mut reader)?;
        let name: &str = postcard::from_bytes(&bytes).map_err(create_malformed_error)?;
        if name != CONTAINER_NAME {
            return Err(
                LoadError::Index { found: name.into(), expected: CONTAINER_NAME.into() }.into()
            );
        }
        let TypeHeader { metric, kind, attachment, .. } =
            postcard::from_bytes(&bytes).map_err(create_malformed_error)?;
        let load = MetricEntry::named(metric)?.form(kind)?.load;
        Ok((load(&mut reader)?, attachment.into()))
    }

    pub(crate) fn read_typed<T, M>(reader: &mut dyn Read, metric: M) -> Result<Self>
    where
        T: Storable + Item<Store: Serialize + DeserializeOwned> + ?Sized,
        M: Metric<T> + 'static,
    {
        Ok(Self::new(Updatable::<Auto<T, M>>::load(reader, metric)?, Some(write_typed)))
    }
}

impl AnySpace {
    /// A space under a metric of the catalogue.
    pub(crate) fn registered<T, M>(items: &Items, metric: M) -> Result<Self>
    where
        T: Storable + Item<Store: Serialize + DeserializeOwned> + ?Sized,
        M: Metric<T> + 'static,
    {
        let space = Space::<T, M>::from_store(items.shared_store::<T>()?, metric)?;
        Ok(Self::with_save_fn(space, Some(write_typed)))
    }
}

fn write_typed<T, M>(index: &Updatable<Auto<T, M>>, writer: &mut dyn Write) -> Result<()>
where
    T: Storable + Item<Store: Serialize + DeserializeOwned> + ?Sized,
    M: Metric<T>,
{
    index.save(writer)
}
