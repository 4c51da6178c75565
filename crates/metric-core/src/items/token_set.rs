use std::any::type_name;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use rustc_stable_hash::StableSipHasher128;

use crate::error::ItemError;

/// A set of tokens, such as words or shingles, each kept as a 64-bit hash.
///
/// The hash of a string or an integer is the same on every platform and in every release. Items and
/// queries must use one type of token, or [`Jaccard`](crate::metrics::Jaccard) rejects them:
/// `1_u32` and `1_u64` differ, though `&str` and `String` is_compatible.
#[derive(Clone, Debug, Default)]
pub struct TokenSet {
    hashes: Box<[u64]>,
    encoding: Encoding,
}

impl TokenSet {
    /// The set of these tokens. Duplicates count once.
    pub fn new(tokens: impl IntoIterator<Item: Hash>) -> Self {
        let mut encoding = None;
        let hash_and_record = |token| {
            let (hash, token_encoding) = hash_token(token);
            encoding = Some(encoding.map_or(token_encoding, |others| token_encoding.merge(others)));
            hash
        };
        let mut hashes: Vec<u64> = tokens.into_iter().map(hash_and_record).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self { hashes: hashes.into(), encoding: encoding.unwrap_or_default() }
    }

    /// The tokens' hashes, ascending.
    #[inline]
    pub fn hashes(&self) -> &[u64] {
        &self.hashes
    }

    pub(crate) fn has_known_encoding(&self) -> bool {
        self.encoding != Encoding::UNKNOWN
    }

    /// Rejects a set whose tokens would not match their equals in `reference`.
    pub(crate) fn check_against(&self, reference: &Self) -> Result<(), ItemError> {
        let found = self.encoding;
        let expected = reference.encoding;
        if found.is_compatible_with(expected) {
            return Ok(());
        }
        Err(ItemError::Other(if found.describe_first_part() == expected.describe_first_part() {
            "has tokens of a type whose `Hash` output has changed since the items were saved; \
             recreate the items from their tokens"
                .into()
        } else {
            format!(
                "has {} tokens, but the items have {} tokens; use one token type for both",
                found.describe_first_part(),
                expected.describe_first_part()
            )
        }))
    }
}

impl PartialEq for TokenSet {
    fn eq(&self, other: &Self) -> bool {
        self.hashes == other.hashes
    }
}

impl Eq for TokenSet {}

impl Hash for TokenSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hashes.hash(state);
    }
}

impl<H: Hash> FromIterator<H> for TokenSet {
    fn from_iter<I: IntoIterator<Item = H>>(tokens: I) -> Self {
        Self::new(tokens)
    }
}

/// How a token became a hash. The low byte is the width of its first part, or `TEXT`. For a token of
/// several parts, which `std` puts together, the other bytes are from [`STD_HASH_CHECKSUM`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Encoding(u32);

impl Encoding {
    const UNKNOWN: Self = Self(0);
    const TEXT: u8 = 0xff;

    fn is_compatible_with(self, other: Self) -> bool {
        let is_compatible = |a, b| a == b || a == 0 || b == 0;
        is_compatible(self.0 & 0xff, other.0 & 0xff) && is_compatible(self.0 >> 8, other.0 >> 8)
    }

    /// The encoding of a set that has tokens of both encodings.
    fn merge(self, other: Self) -> Self {
        if self.0 as u8 == other.0 as u8 { Self(self.0 | other.0) } else { Self::UNKNOWN }
    }

    fn describe_first_part(self) -> String {
        match self.0 as u8 {
            Self::TEXT => "text".into(),
            bytes => format!("{}-bit integer", 8 * u32::from(bytes)),
        }
    }
}

/// The hash of a fixed value. It changes if `std` comes to hash strings, slices, tuples or enums in
/// another way.
static STD_HASH_CHECKSUM: LazyLock<u32> = LazyLock::new(|| {
    let mut hasher = StableSipHasher128::new();
    ("ab", ["c", "d"], &b"ef"[..], &[1_u32, 2][..], Some('g'), true).hash(&mut hasher);
    Hasher::finish(&hasher) as u32
});

fn hash_token<H: Hash>(token: H) -> (u64, Encoding) {
    let is_text =
        matches!(type_name::<H>().trim_start_matches('&'), "str" | "alloc::string::String");
    let mut hasher =
        TokenHasher { inner: StableSipHasher128::new(), is_text, first_width: 0, part_count: 0 };
    token.hash(&mut hasher);
    // A string in a `Box`, a `Cow` or the like is written in two parts, its bytes and a terminator,
    // and still counts as a plain token.
    let is_plain = hasher.part_count <= 1 + usize::from(hasher.first_width == Encoding::TEXT);
    let checksum = if is_plain { 0 } else { *STD_HASH_CHECKSUM << 8 };
    (hasher.finish(), Encoding(checksum | u32::from(hasher.first_width)))
}

/// Records the parts of a token. A string is its bytes and then 0xff, however `std` frames it.
struct TokenHasher {
    inner: StableSipHasher128,
    is_text: bool,
    first_width: u8,
    part_count: usize,
}

impl TokenHasher {
    #[inline]
    fn record_part(&mut self, width: u8) {
        self.first_width = if self.part_count == 0 { width } else { self.first_width };
        self.part_count += 1;
    }
}

macro_rules! integers {
    ($($write:ident: $type:ty, $bytes:literal;)+) => {
        $(#[inline]
        fn $write(&mut self, value: $type) {
            if !self.is_text {
                self.record_part($bytes);
                self.inner.$write(value);
            }
        })+
    };
}

impl Hasher for TokenHasher {
    fn finish(&self) -> u64 {
        Hasher::finish(&self.inner)
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.record_part(Encoding::TEXT);
        self.inner.write(bytes);
        if self.is_text {
            self.inner.write_u8(0xff);
        }
    }

    integers! {
        write_u8: u8, 1; write_u16: u16, 2; write_u32: u32, 4; write_u64: u64, 8;
        write_u128: u128, 16; write_usize: usize, 8; write_isize: isize, 1;
    }
}

/// Writes the hashes and then the encoding. The hashes ascend strictly, so a reader knows the
/// encoding by its being no greater than the number before it. Files of format 1 have none.
#[cfg(feature = "serde")]
impl serde::Serialize for TokenSet {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let encoding = u64::from(self.encoding.0);
        let has_encoding = self.has_known_encoding() && self.hashes.last() >= Some(&encoding);
        [&self.hashes[..], has_encoding.then_some(encoding).as_slice()]
            .concat()
            .serialize(serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for TokenSet {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut hashes = Vec::<u64>::deserialize(deserializer)?;
        let has_encoding = matches!(hashes[..], [.., before, last] if last <= before);
        let encoding = Encoding(hashes.pop_if(|_| has_encoding).unwrap_or(0) as u32);
        if !hashes.is_sorted_by(|a, b| a < b) {
            return Err(serde::de::Error::custom("the hashes of a set are not strictly ascending"));
        }
        Ok(Self { hashes: hashes.into(), encoding })
    }
}

#[cfg(test)]
#[test]
fn changed_std_hash_is_rejected() {
    let pairs = TokenSet::new([("a", "b")]);
    let earlier = TokenSet { encoding: Encoding(pairs.encoding.0 ^ 1 << 8), ..pairs.clone() };
    assert!(pairs.check_against(&earlier).unwrap_err().to_string().contains("has changed"));
    assert!(TokenSet::new([[0_u8; 0]]).check_against(&TokenSet::new([b"ab"])).is_ok());
}
