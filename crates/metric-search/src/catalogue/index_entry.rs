//! An entry in the catalogue of indexes, which builds and saves an index by its name.

use metric_core::NoStructure;
use metric_core::algorithm::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::INDEXES;
use super::properties::Properties;

/// An index of the catalogue. [`AutoBuilder::index`](crate::AutoBuilder::index) builds it.
#[derive(Debug)]
pub struct IndexEntry {
    /// Its name in options and reports.
    pub name: &'static str,
    /// Its crate, as Rust spells it.
    pub library: &'static str,
    /// Its type in that crate.
    pub type_name: &'static str,
    /// The calls on its builder, as source code.
    pub calls: &'static str,
    /// Whether it returns exactly what the scan returns.
    pub is_exact: bool,
    pub(crate) properties: &'static Properties,
    pub(crate) methods: &'static dyn Methods,
}

impl IndexEntry {
    /// The index of this name, or an error that lists the names.
    pub fn named(name: &str) -> Result<&'static Self> {
        INDEXES.iter().find(|index| index.name == name).ok_or_else(|| {
            let names: Vec<_> = INDEXES.iter().map(|index| index.name).collect();
            Error::parameter("index", name, format!("one of {}", names.join(", ")))
        })
    }

    /// Whether it is tuned by a recall.
    pub fn takes_recall(&self) -> bool {
        !self.is_exact && self.calls.is_empty()
    }

    /// Its `radius` setting for queries of this radius, if it has one.
    pub fn radius_setting(&self, radius: f64) -> Option<serde_json::Value> {
        self.properties.convert_radius.map(|convert| convert(radius))
    }
}

/// What the catalogue does with an index, whatever its type.
pub(crate) trait Methods: Sync + std::fmt::Debug {
    /// Each of the `settings` replaces the field of that name in the builder.
    fn build(
        &self,
        settings: Map<String, Value>,
        bytes: Option<u64>,
        build: &Build<'_>,
    ) -> Result<AnyStructure>;
    fn encode(&self, structure: &AnyStructure) -> Option<Vec<u8>>;
    fn decode(&self, bytes: &[u8]) -> Option<AnyStructure>;
}

impl<B> Methods for fn() -> B
where
    B: Builder<Structure: Algorithm + Serialize + DeserializeOwned + 'static>,
    B: Serialize + DeserializeOwned,
{
    fn build(
        &self,
        settings: Map<String, Value>,
        bytes: Option<u64>,
        build: &Build<'_>,
    ) -> Result<AnyStructure> {
        let mut builder = bytes.into_iter().fold(self(), B::within_memory);
        if !settings.is_empty() {
            let json =
                override_fields(serde_json::to_string(&builder).unwrap_or_default(), settings)?;
            builder = serde_json::from_str(&json).map_err(|error| {
                Error::parameter("setting", error, "a value of the type of the builder's field")
            })?;
        }
        AnyStructure::build::<B::Structure>(&builder, build)
    }

    fn encode(&self, structure: &AnyStructure) -> Option<Vec<u8>> {
        // The algorithm may have built no structure.
        postcard::to_vec(&(B::Structure::LAYOUT, structure.downcast::<B::Structure>())).ok()
    }

    fn decode(&self, bytes: &[u8]) -> Option<AnyStructure> {
        let (layout, structure): (u32, Option<B::Structure>) = postcard::from_bytes(bytes).ok()?;
        let structure = structure.map_or(AnyStructure::new(NoStructure), AnyStructure::new);
        (layout == B::Structure::LAYOUT).then_some(structure)
    }
}

fn override_fields(json: String, settings: Map<String, Value>) -> Result<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(&json).unwrap_or_default();
    for (name, value) in settings {
        *fields.get_mut(&name).ok_or_else(|| {
            Error::parameter("setting", name, "the name of a field of this index's builder")
        })? = value;
    }
    Ok(Value::Object(fields).to_string())
}

macro_rules! indexes {
    ($($name:literal => $library:ident::$index:ident $(.$call:ident $arguments:tt)* $(, $note:ident)?;)*) => {
        &[$(IndexEntry {
            name: $name,
            library: stringify!($library),
            type_name: stringify!($index),
            calls: concat!($(".", stringify!($call), stringify!($arguments)),*),
            is_exact: indexes!(@properties $($note)?).is_exact,
            properties: &indexes!(@properties $($note)?),
            methods: &((|| $library::$index::builder()$(.$call $arguments)*) as fn() -> _),
        }),*]
    };
    (@properties) => { properties::DEFAULT };
    (@properties $name:ident) => { properties::$name };
}
pub(super) use indexes;
