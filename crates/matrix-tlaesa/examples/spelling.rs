//! Spelling suggestions: `cargo run --release --example spelling [WORD_LIST [WORD]...]`

use matrix_tlaesa::{Tlaesa, prelude::*};

const WORDS: &str = "accommodate achieve believe deceive definitely deliberately desperate \
                     receipt receive recipe relieve separate tea ten the then weird wired";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let list = match arguments.next() {
        Some(path) => std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?,
        None => WORDS.into(),
    };
    let mut typos: Vec<String> = arguments.collect();
    if typos.is_empty() {
        typos = ["recieve", "definately", "teh"].map(String::from).into();
    }

    // Damerau's distance counts a transposition of two characters, a common typo, as one edit.
    let index = Tlaesa::new(Space::strings(list.split_whitespace(), Damerau)?)?;
    for typo in &typos {
        let hits = index.nearest_within(typo, 5, 2)?;
        let words: Vec<&str> = hits.iter().map(|hit| &index.space()[hit.id]).collect();
        println!("{typo}: {}", words.join(", "));
    }
    Ok(())
}
