//! The nearest city: `cargo run --release --example nearest_city [LATITUDE LONGITUDE]`

use tree_kd::{KdTree, prelude::*};

const CITIES: [(&str, f64, f64); 10] = [
    ("Auckland", -36.8, 174.8),
    ("Cairo", 30.0, 31.2),
    ("Delhi", 28.6, 77.2),
    ("Honolulu", 21.3, -157.9),
    ("Lagos", 6.5, 3.4),
    ("Lima", -12.0, -77.0),
    ("New York", 40.7, -74.0),
    ("Paris", 48.9, 2.4),
    ("Suva", -18.1, 178.4),
    ("Tokyo", 35.7, 139.7),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let here = match &std::env::args().collect::<Vec<_>>()[1..] {
        [lat, lon] => LatLon { lat: lat.parse()?, lon: lon.parse()? },
        // Tonga, whose nearest cities lie across the 180th meridian.
        [] => LatLon { lat: -21.1, lon: -175.2 },
        _ => return Err("give a latitude and a longitude, in degrees".into()),
    };
    let places = CITIES.map(|(_, lat, lon)| LatLon { lat, lon });
    let index = KdTree::new(Space::new(places, Haversine)?)?;
    for hit in index.nearest(&here, 3)? {
        println!("{:>6.0} km  {}", hit.distance, CITIES[hit.id].0);
    }
    Ok(())
}
