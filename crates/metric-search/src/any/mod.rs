//! Items, spaces and indexes whose types are known only at run time. Distances are `f64`.
//!
//! ```
//! use metric_search::any::{AnyIndex, Items};
//! use metric_search::catalogue::MetricEntry;
//! use metric_search::{Auto, prelude::*};
//!
//! let words = Items::copied::<str>(["cat", "dog"])?;
//! let mut index = MetricEntry::named("levenshtein")?.space(&words)?.build(&Auto::builder())?;
//! index.extend(&Items::copied::<str>(["cot"])?)?;
//!
//! let mut file = Vec::new();
//! index.save(&mut file, b"anything of your own")?;
//! let (index, _) = AnyIndex::load(&file[..])?;
//! let answer = index.search(&Items::copied::<str>(["cod"])?, 0, &Request::nearest(1))?;
//! assert_eq!(answer.neighbors, [Neighbor { id: 2, distance: 1.0 }]);
//! # Ok::<(), metric_search::Error>(())
//! ```

mod dyn_index;
mod index;
mod items;
mod saved;
mod space;

pub use self::dyn_index::{DynIndex, IdFilter, Pairs};
pub use self::index::AnyIndex;
pub use self::items::{Items, Kind, Storable, Stored};
pub use self::space::{AnySpace, DistanceType};
