//! A list of items of any one type.

use std::any::{Any, TypeId};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use metric_core::items::{Item, Push, Store};
use metric_core::prelude::*;
use metric_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A type of item that can be copied into [`Items`].
pub trait Storable: Item<Store: Push<Self> + 'static> + 'static {}

impl<T: Item<Store: Push<T> + 'static> + ?Sized + 'static> Storable for T {}

/// A type of item that has a [`Kind`].
pub trait Stored: Storable {
    /// The type, as a value.
    const KIND: Kind;
}

macro_rules! kinds {
    ($($kind:ident($item:ty) $description:literal,)+) => {
        /// An item type that a built-in metric accepts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Kind {
            $(#[doc = concat!("`", stringify!($item), "`: ", $description, ".")]
            $kind,)+
        }

        impl Kind {
            /// The name of such items in messages, such as "bit strings".
            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$kind => $description,)+
                }
            }

            fn from_type_id(type_id: TypeId) -> Option<Self> {
                $(if type_id == TypeId::of::<$item>() {
                    return Some(Self::$kind);
                })+
                None
            }
        }

        $(impl Stored for $item {
            const KIND: Kind = Kind::$kind;
        })+
    };
}

// Saved files hold the index and the name of a variant, so only append to this list.
kinds! {
    U8([u8]) "vectors of bytes",
    F32([f32]) "vectors of f32",
    F64([f64]) "vectors of f64",
    GeoPoint(LatLon) "geographic points",
    Hash(u64) "64-bit hashes",
    Bits(Bits) "bit strings",
    Text(str) "text",
    Tokens(TokenSet) "sets of tokens",
}

/// A list of items of any one type. Clones share them.
#[derive(Clone)]
pub struct Items {
    store: Arc<dyn Any + Send + Sync>,
    len: usize,
    item_type: TypeId,
    select: fn(&Self, &[usize]) -> Result<Self>,
}

impl Items {
    /// Wraps a store of items, with no copy.
    pub fn new<T: Storable + ?Sized>(store: impl Into<Arc<T::Store>>) -> Self {
        let store = store.into();
        let select = |items: &Self, ids: &[usize]| {
            let store = items.store::<T>()?;
            Self::copied(ids.iter().map(|&id| store.get(id)))
        };
        Self { len: store.len(), store, item_type: TypeId::of::<T>(), select }
    }

    /// Copies of these items. Vectors or bit strings of different lengths are an error.
    pub fn copied<'a, T: Storable + ?Sized>(
        items: impl IntoIterator<Item = &'a T>,
    ) -> Result<Self> {
        let mut store = T::Store::default();
        for (id, item) in items.into_iter().enumerate() {
            store.check(item).map_err(|flaw| Error::Item { id, cause: flaw })?;
            store.push(item);
        }
        Ok(Self::new::<T>(store))
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the list is empty.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The item type, or `None` for a custom type.
    pub fn kind(&self) -> Option<Kind> {
        Kind::from_type_id(self.item_type)
    }

    /// Copies of the items at these positions, which must be less than the length.
    pub fn select(&self, positions: &[usize]) -> Result<Self> {
        (self.select)(self, positions)
    }

    /// The items, or an error if they are not of type `T`.
    #[inline]
    pub fn store<T: Storable + ?Sized>(&self) -> Result<&T::Store> {
        self.store.downcast_ref().ok_or_else(|| self.create_type_error(TypeId::of::<T>()))
    }

    pub(crate) fn shared_store<T: Storable + ?Sized>(&self) -> Result<Arc<T::Store>> {
        self.store.clone().downcast().map_err(|_| self.create_type_error(TypeId::of::<T>()))
    }

    /// The items in `range`, or an error if they are not of type `T`.
    pub(super) fn iter_range<T: Storable + ?Sized>(
        &self,
        range: Range<usize>,
    ) -> Result<impl Iterator<Item = &T>> {
        let store = self.store::<T>()?;
        Ok(range.map(|index| store.get(index)))
    }

    #[cold]
    fn create_type_error(&self, expected: TypeId) -> Error {
        let describe = |type_id| Kind::from_type_id(type_id).map_or("custom", Kind::description);
        Error::parameter("the item type", describe(self.item_type), describe(expected))
    }
}

impl fmt::Debug for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").field("kind", &self.kind()).field("len", &self.len).finish()
    }
}
