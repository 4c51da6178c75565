//! Serialization of the typed parts of a file. Each function is generic over one type, so it is
//! compiled once for all metrics.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::schema::compute_schema_hash;
use crate::error::{Error, LoadError, Result};
use crate::index::Structure;
use crate::metric::Profile;

pub(super) fn create_malformed_error(cause: impl ToString) -> Error {
    LoadError::Malformed(cause.to_string()).into()
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, String> {
    postcard::to_vec(value).map_err(|error| error.to_string())
}

/// Decodes a value that takes up all of `bytes`.
pub(super) fn decode<'a, V: Deserialize<'a>>(bytes: &'a [u8]) -> Result<V, String> {
    postcard::from_bytes_exact(bytes).map_err(|error| error.to_string())
}

/// Encodes a store of items. Returns the bytes and the schema hash. A built-in metric has only
/// built-in item types, which are known to decode.
pub(super) fn encode_items<Store: Serialize + DeserializeOwned>(
    items: &Store,
    is_built_in: bool,
) -> Result<(Vec<u8>, Option<u64>)> {
    let bytes = encode(items).map_err(LoadError::Items)?;
    if is_built_in {
        return Ok((bytes, compute_schema_hash(items)));
    }
    // Some serde attributes write what postcard cannot read. Report that while the items still exist.
    let decoded: Store = decode(&bytes).map_err(LoadError::Items)?;
    Ok((bytes, compute_schema_hash(&decoded)))
}

/// Decodes a store of items, and verifies its schema hash if the file has one.
pub(super) fn decode_items<Store: Serialize + DeserializeOwned>(
    bytes: &[u8],
    schema_hash: Option<u64>,
) -> Result<Store> {
    let items = decode(bytes).map_err(LoadError::Items)?;
    if schema_hash.is_some() && schema_hash != compute_schema_hash(&items) {
        let cause = "the names, the order or the types of the fields have changed";
        return Err(LoadError::Items(cause.into()).into());
    }
    Ok(items)
}

pub(super) fn encode_settings(settings: &impl Serialize) -> Result<String> {
    serde_json::to_string(settings).map_err(create_malformed_error)
}

pub(super) fn decode_settings<B: DeserializeOwned>(json: &str) -> Result<B> {
    serde_json::from_str(json).map_err(create_malformed_error)
}

pub(super) fn encode_structure<S: Serialize>(structure: &Option<S>) -> Result<Vec<u8>> {
    encode(structure).map_err(create_malformed_error)
}

/// Decodes an optional structure. Returns `None` if it is malformed, or if a search of `item_count`
/// items could go out of bounds or fail to terminate.
pub(crate) fn read_structure<S: Structure + DeserializeOwned>(
    bytes: &[u8],
    item_count: usize,
    profile: &Profile,
) -> Option<Option<S>> {
    let structure: Option<S> = decode(bytes).ok()?;
    let is_valid = item_count == 0
        || structure.as_ref().is_none_or(|structure| structure.is_valid(item_count, profile));
    is_valid.then_some(structure)
}
