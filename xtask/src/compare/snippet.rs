//! The lines to paste.

use std::path::Path;

use metric_search::any::{DistanceType, Kind};
use metric_search::catalogue::IndexEntry;

use super::Comparison;

/// The lines of `Cargo.toml` that the [program](render_program) needs.
pub fn render_dependencies(
    index: &IndexEntry,
    Comparison { invocation, .. }: &Comparison,
) -> String {
    let metric_library =
        invocation.metric().entry().and_then(|metric| Some(metric.type_name.split_once("::")?.0));
    let libraries = metric_library
        .filter(|&library| library != index.library)
        .into_iter()
        .chain([index.library]);
    libraries.map(render_dependency).collect::<Vec<_>>().join("\n")
}

/// A path into this checkout, or for an external crate, the catalogue's own line.
fn render_dependency(library: &str) -> String {
    let package = library.replace('_', "-");
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("crates").join(&package);
    let declares_package =
        |line: &&str| line.replace('_', "-").starts_with(&format!("{package} ="));
    match include_str!("../../../crates/metric-search/Cargo.toml").lines().find(declares_package) {
        Some(line) if !line.contains("workspace") => line.into(),
        // A string in JSON is one in TOML.
        _ => format!("{package} = {{ path = {} }}", serde_json::json!(directory.to_string_lossy())),
    }
}

/// A complete program that builds this index under the comparison's metric, and runs its query.
pub fn render_program(
    index: &IndexEntry,
    Comparison { invocation, common, .. }: &Comparison,
) -> String {
    let IndexEntry { library, type_name, calls, .. } = index;
    let [items, constructor, query] =
        get_example(invocation.space.items().kind(), invocation.space.distance_type());
    let distance_type = invocation.space.distance_type();
    let metric = match (invocation.metric().entry(), distance_type) {
        (Some(metric), _) => metric.type_name,
        (_, DistanceType::Integer) => "metric_fn(|a: &u32, b: &u32| a.abs_diff(*b))",
        _ => "metric_fn(|a: &f64, b: &f64| (a - b).abs())",
    };
    let imports = match *library {
        "metric_core" => "prelude::*".into(),
        _ => format!("{{{type_name}, prelude::*}}"),
    };
    let build = match *calls {
        _ if index.takes_recall() => {
            format!(
                "{type_name}::builder().recall({:?}).build(space)",
                common.recall.unwrap_or(super::DEFAULT_RECALL)
            )
        }
        _ if let Some(radius) =
            invocation.query.radius.and_then(|radius| index.radius_setting(radius)) =>
        {
            format!("{type_name}::builder(){calls}.radius({radius}).build(space)")
        }
        "" => format!("{type_name}::new(space)"),
        calls => format!("{type_name}::builder(){calls}.build(space)"),
    };
    let radius = invocation.query.radius.map(|radius| match distance_type {
        DistanceType::Integer => (radius as u32).to_string(),
        DistanceType::F32 => format!("{:?}", (radius as f32).min(f32::MAX)),
        DistanceType::F64 => format!("{:?}", radius.min(f64::MAX)),
    });
    let call = match (invocation.query.k, radius) {
        (Some(k), Some(radius)) => format!("nearest_within({query}, {k}, {radius})"),
        (None, Some(radius)) => format!("within({query}, {radius})"),
        (k, None) => format!("nearest({query}, {})", k.unwrap_or(1)),
    };
    format!(
        r#"use {library}::{imports};

fn main() -> Result<(), Box<dyn std::error::Error>> {{
    let items = {items};
    let space = Space::{constructor}(items, {metric})?;
    let index = {build}?;
    for hit in index.{call}? {{
        println!("{{}} {{}}", hit.id, hit.distance);
    }}
    Ok(())
}}
"#
    )
}

/// Source code: some items, the constructor of their space, and a query.
fn get_example(kind: Option<Kind>, distance_type: DistanceType) -> [&'static str; 3] {
    match kind {
        Some(Kind::U8) => ["[[10_u8, 90], [50, 50], [80, 20]]", "vectors", "&[60, 40]"],
        Some(Kind::F32) => ["[[0.1_f32, 0.9], [0.5, 0.5], [0.8, 0.2]]", "vectors", "&[0.6, 0.4]"],
        Some(Kind::F64) => ["[[0.1_f64, 0.9], [0.5, 0.5], [0.8, 0.2]]", "vectors", "&[0.6, 0.4]"],
        Some(Kind::GeoPoint) => [
            "[LatLon { lat: 48.86, lon: 2.35 }, LatLon { lat: 51.51, lon: -0.13 }]",
            "new",
            "&LatLon { lat: 50.85, lon: 4.35 }",
        ],
        Some(Kind::Hash) => ["[0xf00f_u64, 0xff00, 0x1234]", "new", "&0xf10f"],
        Some(Kind::Bits) => {
            ["[[0xf0_u8, 0x0f], [0xff, 0x00], [0x12, 0x34]]", "bits", "Bits::new(&[0xf1, 0x0f])"]
        }
        Some(Kind::Text) => [r#"["receive", "deceive", "retired"]"#, "strings", r#""receeve""#],
        Some(Kind::Tokens) => [
            r#"["a red fox", "a lazy dog"].map(str::split_whitespace)"#,
            "sets",
            r#"&TokenSet::new("the red fox".split_whitespace())"#,
        ],
        None if distance_type == DistanceType::Integer => ["[1_u32, 5, 9]", "new", "&4"],
        None => ["[1.0_f64, 5.0, 9.0]", "new", "&4.0"],
    }
}
