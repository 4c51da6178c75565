//! A hash of the item type, since postcard's encoding is not self-describing.

use std::fmt::Error;

use serde::ser::{self, Serialize, Serializer};

/// A hash of the kind of every value, and of the name and the position of every field and variant.
/// It ignores the width of integers, which postcard does not store, and the order within lists and
/// maps, which a `HashMap` does not keep.
pub(super) fn compute_schema_hash(value: &impl Serialize) -> Option<u64> {
    value.serialize(SchemaHasher(0)).ok()
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    (a.rotate_left(23) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
}

#[inline]
fn hash_name(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}

/// Hashes one value. For a compound value, it holds the hash of the elements so far.
struct SchemaHasher(u64);

macro_rules! hash_primitives {
    ($($kind:literal: $($method:ident($($type:ty),*)),+;)+) => {
        $($(#[inline]
        fn $method(self $(, _: $type)*) -> Result<u64, Error> {
            Ok(mix(0, $kind))
        })+)+
    };
}

macro_rules! begin_compounds {
    ($($method:ident($($type:ty),*),)+) => {
        $(fn $method(self $(, _: $type)*) -> Result<Self, Error> {
            Ok(Self(0))
        })+
    };
}

type Name = &'static str;

impl Serializer for SchemaHasher {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    hash_primitives! {
        1: serialize_bool(bool);
        2: serialize_u8(u8);
        3: serialize_i8(i8);
        4: serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128);
        5: serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128);
        6: serialize_f32(f32);
        7: serialize_f64(f64);
        8: serialize_char(char), serialize_str(&str);
        9: serialize_bytes(&[u8]);
        10: serialize_none(), serialize_unit(), serialize_unit_struct(Name);
    }

    begin_compounds! {
        serialize_seq(Option<usize>),
        serialize_map(Option<usize>),
        serialize_tuple(usize),
        serialize_tuple_struct(Name, usize),
        serialize_struct(Name, usize),
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Error> {
        Ok(mix(11, value.serialize(self)?))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<u64, Error> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: Name, index: u32, name: Name) -> Result<u64, Error> {
        Ok(mix(index.into(), hash_name(name)))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        index: u32,
        name: Name,
        value: &T,
    ) -> Result<u64, Error> {
        Ok(mix(mix(index.into(), hash_name(name)), value.serialize(self)?))
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        index: u32,
        name: Name,
        _: usize,
    ) -> Result<Self, Error> {
        Ok(Self(mix(index.into(), hash_name(name))))
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        index: u32,
        name: Name,
        _: usize,
    ) -> Result<Self, Error> {
        Ok(Self(mix(index.into(), hash_name(name))))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Each method has a rule that combines the hash so far with that of one more element.
macro_rules! impl_compounds {
    ($($trait:ident { $($method:ident($($name:ident)?) => $rule:expr),+ })+) => {
        $(impl ser::$trait for SchemaHasher {
            type Ok = u64;
            type Error = Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? element: &T) -> Result<(), Error> {
                self.0 = $rule(self.0, element.serialize(SchemaHasher(0))? $(^ hash_name($name))?);
                Ok(())
            })+

            fn end(self) -> Result<u64, Error> {
                Ok(mix(12, self.0))
            }
        })+
    };
}

impl_compounds! {
    SerializeSeq { serialize_element() => u64::wrapping_add }
    SerializeMap { serialize_key() => u64::wrapping_add, serialize_value() => |sum: u64, element| sum.wrapping_add(mix(13, element)) }
    SerializeTuple { serialize_element() => mix }
    SerializeTupleStruct { serialize_field() => mix }
    SerializeTupleVariant { serialize_field() => mix }
    SerializeStruct { serialize_field(name) => mix }
    SerializeStructVariant { serialize_field(name) => mix }
}
