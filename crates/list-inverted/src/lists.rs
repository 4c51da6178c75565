//! The postings lists, and their build.

use std::cmp::Reverse;
use std::ops::Range;

use metric_core::algorithm::{
    Build, Error, Id, PlainBuilder, Profile, Resource, Result, Structure, View, is_permutation,
};
use prefetch_index::prefetch_index;
use rustc_hash::FxHashMap;

/// The number of rows that are counted at once.
pub(crate) const BLOCK_SIZE: usize = 512;

/// A bit for each row of a block.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(align(64))]
pub(crate) struct Block(pub(crate) [u64; BLOCK_SIZE / 64]);

/// One set. The rows are sorted by size.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Row {
    pub(crate) sketch: [u64; 2],
    pub(crate) size: u32,
    pub(crate) id: Id,
}

/// The position of a token in the order of descending frequency.
pub(crate) type TokenRank = u32;

/// What an [`Inverted`](crate::Inverted) builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Lists {
    pub(crate) rows: Vec<Row>,
    /// Each size that occurs, with its first row.
    size_offsets: Vec<(u32, u32)>,
    pub(crate) ranks: FxHashMap<u64, TokenRank>,
    /// Where each token's postings start, and then where the last end.
    offsets: Vec<u32>,
    /// The rows that hold each token, ascending.
    pub(crate) postings: Vec<u32>,
    /// The same for the most frequent tokens, as a bitmap of blocks for each.
    bitmaps: Vec<Block>,
}

/// The tokens of a set. Those of a bit string are the positions of its ones, and go in `buffer`.
pub(crate) fn read_tokens<'a>(view: View<'a>, buffer: &'a mut Vec<u64>) -> &'a [u64] {
    if let View::Tokens(tokens) = view {
        return tokens;
    }
    buffer.clear();
    for (word_index, bytes) in (0..).zip(view.as_bytes().chunks(8)) {
        let mut word = match bytes.try_into() {
            Ok(bytes) => u64::from_le_bytes(bytes),
            Err(_) => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        while word != 0 {
            buffer.push(64 * word_index + u64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
    buffer
}

/// Each token flips one bit, so two sketches differ in no more bits than their sets do in tokens.
pub(crate) fn compute_sketch(tokens: &[u64]) -> [u64; 2] {
    bytemuck::cast(tokens.iter().fold(0_u128, |sketch, token| sketch ^ 1 << (token % 128)))
}

/// The sets, with their tokens numbered in order of first occurrence.
#[derive(Default)]
struct Corpus {
    token_numbers: FxHashMap<u64, u32>,
    /// The number of sets that hold each token.
    frequencies: Vec<u32>,
    /// Each set, and its offset in `tokens`.
    sets: Vec<(Row, usize)>,
    tokens: Vec<u32>,
}

impl Corpus {
    fn read(build: &Build<'_>) -> Result<Self> {
        let mut corpus = Self { sets: Vec::with_capacity(build.len()), ..Self::default() };
        let mut buffer = Vec::new();
        for id in build.ids() {
            if id % 1024 == 0 {
                build.progress("listing tokens", id as usize, build.len())?;
            }
            let tokens = read_tokens(build.view(id), &mut buffer);
            check_token_count(corpus.tokens.len() + tokens.len())?;
            let row = Row { sketch: compute_sketch(tokens), size: tokens.len() as u32, id };
            corpus.sets.push((row, corpus.tokens.len()));
            for &token in tokens {
                let next_number = corpus.frequencies.len() as u32;
                let number = *corpus.token_numbers.entry(token).or_insert(next_number);
                corpus.frequencies.resize(corpus.token_numbers.len(), 0);
                corpus.frequencies[number as usize] += 1;
                corpus.tokens.push(number);
            }
        }
        Ok(corpus)
    }
}

fn check_token_count(token_count: usize) -> Result<()> {
    if u32::try_from(token_count).is_ok() {
        return Ok(());
    }
    Err(Error::TooLarge {
        job: "the lists of tokens".into(),
        unit: Resource::Items,
        needed: token_count as u64,
        limit: u32::MAX.into(),
        advice: "split the sets between several indexes".into(),
    })
}

impl Lists {
    pub(crate) fn new(build: &Build<'_>) -> Result<Self> {
        let Corpus { token_numbers, frequencies, mut sets, tokens } = Corpus::read(build)?;
        build.check_cancelled()?;
        sets.sort_by_key(|(row, _)| row.size);
        let mut numbers_by_rank: Vec<_> = (0..frequencies.len()).collect();
        numbers_by_rank.sort_by_key(|&number| Reverse(frequencies[number]));
        let mut ranks_by_number = vec![0; frequencies.len()];
        let mut offsets = vec![0];
        for (rank, &number) in numbers_by_rank.iter().enumerate() {
            ranks_by_number[number] = rank as TokenRank;
            offsets.push(offsets[rank] + frequencies[number]);
        }
        let mut ranks = token_numbers;
        ranks.values_mut().for_each(|number| *number = ranks_by_number[*number as usize]);

        // A token gets a bitmap if it averages at least one row to a block. The bitmaps together
        // may take at most twice the memory of the postings.
        let block_count = sets.len().div_ceil(BLOCK_SIZE);
        let frequent_count =
            numbers_by_rank.partition_point(|&number| frequencies[number] as usize >= block_count);
        let bitmap_count = frequent_count.min(tokens.len() / (8 * block_count).max(1));
        let mut bitmaps = vec![Block::default(); block_count * bitmap_count];
        let mut postings = vec![0; tokens.len()];
        let mut cursors = offsets.clone();
        for (row_index, &(row, start)) in sets.iter().enumerate() {
            for &number in &tokens[start..][..row.size as usize] {
                let rank = ranks_by_number[number as usize] as usize;
                postings[cursors[rank] as usize] = row_index as u32;
                cursors[rank] += 1;
                if let Some(block) = bitmaps.get_mut(rank * block_count + row_index / BLOCK_SIZE) {
                    block.0[row_index % BLOCK_SIZE / 64] |= 1 << (row_index % 64);
                }
            }
        }
        let rows: Vec<_> = sets.iter().map(|&(row, _)| row).collect();
        let size_offsets = compute_size_offsets(&rows);
        Ok(Self { rows, size_offsets, ranks, offsets, postings, bitmaps })
    }

    /// The first row that has at least `min_size` tokens.
    #[inline]
    pub(crate) fn find_first_row(&self, min_size: f64) -> usize {
        let index = self.size_offsets.partition_point(|&(size, _)| f64::from(size) < min_size);
        self.size_offsets.get(index).map_or(self.rows.len(), |&(_, row_index)| row_index as usize)
    }

    /// Starts to load the postings of these tokens, so that their cache misses overlap.
    #[inline]
    pub(crate) fn prefetch_postings(&self, ranks: &[TokenRank]) {
        for &rank in ranks {
            prefetch_index(&self.postings, self.offsets[rank as usize] as usize);
        }
    }

    /// The positions in `postings` of those of `rows` that hold a token.
    #[inline]
    pub(crate) fn find_postings(&self, rank: TokenRank, rows: &Range<usize>) -> Range<usize> {
        let offset = self.offsets[rank as usize] as usize;
        let postings = &self.postings[offset..self.offsets[rank as usize + 1] as usize];
        let skipped_count = postings.partition_point(|&row| (row as usize) < rows.start);
        let count = postings[skipped_count..].partition_point(|&row| (row as usize) < rows.end);
        offset + skipped_count..offset + skipped_count + count
    }

    /// The postings of each token, the most frequent first.
    pub(crate) fn iterate_lists(&self) -> impl DoubleEndedIterator<Item = &[u32]> {
        self.offsets
            .array_windows()
            .map(|&[start, end]| &self.postings[start as usize..end as usize])
    }

    /// Whether a token is frequent enough to have a bitmap.
    #[inline]
    pub(crate) fn has_bitmap(&self, rank: TokenRank) -> bool {
        (rank as usize + 1) * self.rows.len().div_ceil(BLOCK_SIZE) <= self.bitmaps.len()
    }

    /// A function from a token that has a bitmap to that bitmap's block `block_index`.
    #[inline(always)]
    pub(crate) fn select_blocks<'a>(
        &'a self,
        block_index: usize,
    ) -> impl Fn(TokenRank) -> &'a Block {
        let block_count = self.rows.len().div_ceil(BLOCK_SIZE);
        let blocks = self.bitmaps.get(block_index..).unwrap_or_default();
        #[inline(always)]
        move |rank| &blocks[rank as usize * block_count]
    }
}

fn compute_size_offsets(rows: &[Row]) -> Vec<(u32, u32)> {
    let mut size_offsets: Vec<_> = rows.iter().map(|row| row.size).zip(0..).collect();
    size_offsets.dedup_by_key(|&mut (size, _)| size);
    size_offsets.shrink_to_fit();
    size_offsets
}

impl Structure for Lists {
    type Builder = PlainBuilder<Self>;
    const NAME: &'static str = "inverted";

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.rows)
            + size_of_val(&*self.size_offsets)
            + self.ranks.capacity() * (1 + size_of::<(u64, TokenRank)>())
            + size_of_val(&*self.offsets)
            + size_of_val(&*self.postings)
            + size_of_val(&*self.bitmaps)
    }

    fn summary(&self) -> String {
        format!("{} lists", self.ranks.len())
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        let is_valid_list = |&[start, end]: &[u32; 2]| {
            self.postings.get(start as usize..end as usize).is_some_and(|postings| {
                postings.is_sorted_by(|a, b| a < b)
                    && postings.last().is_none_or(|&row| (row as usize) < item_count)
            })
        };
        is_permutation(self.rows.iter().map(|row| row.id), item_count)
            && self.rows.is_sorted_by_key(|row| row.size)
            && self.size_offsets == compute_size_offsets(&self.rows)
            && self.ranks.values().all(|&rank| rank as usize + 1 < self.offsets.len())
            && self.offsets.array_windows().all(is_valid_list)
    }
}
