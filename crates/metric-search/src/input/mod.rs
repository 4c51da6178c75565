//! From typed tables to an index. The command and the Python package share these rules.
//!
//! ```text
//! Table ─> DatasetBuilder ─> Dataset ─> DatasetIndex
//! ```
//!
//! A front end produces [`Table`]s of typed, nullable columns. A [`DatasetBuilder`] selects the columns
//! and the item type, converts the rows, and records its decisions in a [`Header`]. The header is saved
//! with the index and applied to queries. Ids in results are row positions, even if rows were skipped.
//!
//! ```
//! use metric_search::input::*;
//! use metric_search::{Auto, prelude::*};
//!
//! let create_column = |name, values: &[f64]| Column::new(name, Array::Numbers(values.to_vec().into()));
//! let cities = Table::new(Layout::File, vec![
//!     create_column("lon", &[2.35, f64::NAN, -0.13]),
//!     create_column("lat", &[48.86, 0.0, 51.51]),
//! ]);
//! let options = InputOptions { skip_invalid: true, ..InputOptions::default() };
//! let cities = Dataset::from_table(cities, &options, Role::Items)?;
//! let index = DatasetIndex::build(&cities, &Auto::builder())?;
//! assert_eq!(index.header().metric.name(), "haversine");
//!
//! let oxford = vec![create_column("lat", &[51.75]), create_column("lon", &[-1.26])];
//! let role = Role::Queries(index.reference());
//! let queries = Dataset::from_table(Table::new(Layout::File, oxford), &options, role)?;
//! let answers = index.search(&queries, 0..1, &Request::nearest(1), Scope::default())?;
//! assert_eq!(answers.ids, [2]);
//! # Ok::<(), InputError>(())
//! ```

mod builder;
mod dataset;
mod decisions;
mod encode;
mod error;
mod extract;
mod header;
mod index;
mod metric_spec;
mod options;
mod precomputed;
mod preprocessing;
mod role;
mod rows;
mod schema;
mod table;

pub use self::builder::DatasetBuilder;
pub use self::dataset::{Dataset, Note};
pub use self::error::{InputError, Remedy, Result, Setting, quote};
pub use self::header::Header;
pub use self::index::{ClusterOrder, DatasetIndex, Scope};
pub use self::metric_spec::{ExpectedContent, MetricSpec};
pub use self::options::{ColumnSelector, InputOptions};
pub use self::preprocessing::Preprocessing;
pub use self::role::{Reference, Role};
pub use self::rows::RowMetadata;
pub use self::schema::{
    InputSchema, ItemType, ValueClass, classify_values, find_geo_columns, is_same_name,
    match_column_names, parse_hex_digits, parse_number,
};
pub use self::table::{
    Array, Column, Layout, LineNumbers, List, NumberArray, OwnedValue, Table, Value,
};

/// The maximum number of elements in a vector.
pub const MAX_DIMENSION: usize = 1 << 20;
/// The number of leading rows from which the columns and the item type are inferred.
pub const SAMPLE_ROW_COUNT: usize = 1000;
