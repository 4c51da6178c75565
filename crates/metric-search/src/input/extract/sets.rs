//! Rows as sets of tokens.

use std::collections::TryReserveError;
use std::hash::{Hash, Hasher};

use metric_core::items::TokenSet;

use super::RawItems;
use crate::input::schema::{parse_string_list, split_vector};
use crate::input::{InputSchema, List, Value};
use crate::text::{Tokens, composed};

#[derive(Default)]
pub(in crate::input) struct SetExtractor {
    sets: Vec<TokenSet>,
    has_tuple_tokens: bool,
}

impl SetExtractor {
    pub(super) fn reserve(&mut self, row_count: usize) -> Result<(), TryReserveError> {
        self.sets.try_reserve(row_count)
    }

    pub(super) fn push(&mut self, value: Value<'_>) -> Result<(), String> {
        let set = match value {
            Value::List(list) | Value::Set(list) => {
                let tokens = convert_tokens(list)?;
                self.has_tuple_tokens |=
                    tokens.iter().any(|token| matches!(token, Token::Tuple(_)));
                TokenSet::new(tokens)
            }
            Value::Untyped(text) if text.starts_with('[') => {
                parse_list(text).ok_or_else(|| value.describe_mismatch("a list in JSON"))?
            }
            Value::Text(text) | Value::Untyped(text) => Tokens::Words.of(&composed(text)),
            _ => return Err(value.describe_mismatch("a set of tokens")),
        };
        self.sets.push(set);
        Ok(())
    }

    pub(super) fn finish(self, schema: &mut InputSchema) -> RawItems {
        schema.has_tuple_tokens = self.has_tuple_tokens;
        RawItems::Sets(self.sets)
    }
}

/// Parses a list of strings or of integers.
fn parse_list(text: &str) -> Option<TokenSet> {
    if let Some(strings) = parse_string_list(text) {
        return Some(TokenSet::new(strings));
    }
    split_vector(text).map(|element| element.parse::<i64>().ok()).collect()
}

enum Token<'a> {
    Text(&'a str),
    Integer(i64),
    Tuple(Vec<Self>),
}

fn convert_tokens(list: List<'_>) -> Result<Vec<Token<'_>>, String> {
    let convert = |element| match element {
        Value::List(parts) => convert_tokens(parts).map(Token::Tuple),
        Value::Boolean(boolean) => Ok(Token::Integer(boolean.into())),
        Value::Integer(integer) if (i64::MIN.into()..=u64::MAX.into()).contains(&integer) => {
            Ok(Token::Integer(integer as i64))
        }
        _ if let Some(text) = element.as_text() => Ok(Token::Text(text)),
        _ if element.is_null() => Err("a token is null".into()),
        _ => Err(element.describe_mismatch("tokens that are strings, 64-bit integers or tuples")),
    };
    list.iter().map(convert).collect()
}

/// A token hashes as its content does, so that it equals the same token in a Rust program.
impl Hash for Token<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) => text.hash(state),
            Self::Integer(integer) => integer.hash(state),
            Self::Tuple(parts) => parts.hash(state),
        }
    }
}
