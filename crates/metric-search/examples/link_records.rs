//! Links two files of names and addresses: `cargo run --example link_records [CUSTOMERS ORDERS]`.

use std::error::Error;

use metric_search::text::{fold, sort_words};
use metric_search::{Auto, prelude::*};

struct Person {
    /// As the file has it.
    shown: String,
    name: String,
    street: String,
    town: String,
}

fn read(path: Option<String>, sample: &str) -> Result<Vec<Person>, Box<dyn Error>> {
    let text = path.map_or(Ok(sample.into()), std::fs::read_to_string)?;
    let clean = |cell: &str| sort_words(&fold(cell));
    let person = |(name, street, town): (String, String, String)| Person {
        shown: format!("{name}; {street}; {town}"),
        name: clean(&name),
        street: clean(&street),
        town: clean(&town),
    };
    let mut rows = csv::Reader::from_reader(text.as_bytes());
    Ok(rows.deserialize().map(|row| row.map(person)).collect::<Result<_, _>>()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let customers = read(paths.next(), include_str!("customers.csv"))?;
    let orders = read(paths.next(), include_str!("orders.csv"))?;

    let measure = Record::new()
        .field(|it: &Person| it.name.as_str(), JaroWinkler, 3.0)?
        .field(|it| it.street.as_str(), NormalizedIndel, 2.0)?
        .field(|it| it.town.as_str(), NormalizedLevenshtein, 1.0)?;
    let index = Auto::new(Space::new(customers, measure)?)?;

    let best = Request::nearest(1).radius(Record::radius(0.85)?);
    for (order, answer) in orders.iter().zip(index.search_batch(&orders, &best)?) {
        match answer.neighbors.first() {
            Some(hit) => println!(
                "{:.2}  {}  =  {}",
                1.0 - hit.distance,
                order.shown,
                index.space()[hit.id].shown
            ),
            None => println!("new   {}", order.shown),
        }
    }
    Ok(())
}
