//! The selection of columns and of the item type.

use crate::*;

#[test]
fn text_is_found_in_every_format() {
    for (name, text, options) in [
        ("a.csv", "id,name\n1,Ann Lee\n2,Bo\n", ""),
        ("a.csv", "first;last;age\nAnn;Lee;\nBo;;7\n", "--columns first,last"),
        ("a.csv", "age, who\n3, \"Ann Lee\"\n4, Bo\n", "--columns who"),
        ("a.csv", "name\nAnn\u{a0}Lee\nBo\n", ""),
        ("a.tsv", "note\twho\n\"open\tAnn Lee\nx\t\"Bo\"\n", "--columns who"),
        ("a.jsonl", "{\"n\": 1, \"who\": \"Ann Lee\"}\n{\"who\": \"Bo\"}\n", ""),
        ("a.json", "[\n{\"who\": \"Ann Lee\"},\n{\"who\": \"Bo\"}\n]", ""),
    ] {
        assert_eq!(
            read(name, text, &format!("--metric levenshtein {options}")).items,
            ["Ann Lee", "Bo"]
        );
    }
}

#[test]
fn vectors_are_found_in_every_format() {
    for (name, text) in [
        ("a.csv", "id,embedding\n1,\"[0.5,1]\"\n2,\"[2,3e0]\"\n"),
        ("a.csv", "text,embedding\na,\"[ 0.5\n 1. ]\"\nb,[2. 3.]\n"),
        ("a.txt", "[0.5, 1]\n[2, 3]\n"),
        ("a.txt", "0,5 1,0\n2,0 3,0\n"),
        ("a.jsonl", "{\"id\": 1, \"v\": [0.5, 1]}\n{\"id\": 2, \"v\": [2, 3]}\n"),
        ("a.jsonl", "[0.5, 1]\n[2, 3]\n"),
        ("a.json", "[[0.5, 1], [2, 3]]"),
        ("a.vec", "2 2\nthe 0.5 1\n\" 2 3\n"),
    ] {
        assert_eq!(read(name, text, "--metric euclidean").items, ["[0.5, 1]", "[2, 3]"], "{text}");
    }
    assert_eq!(read("a.csv", "v\n0.5 1\n2 3\n", "--as vector").items, ["[0.5, 1]", "[2, 3]"]);
}

#[test]
fn bits_are_found_in_every_notation() {
    let hash = 0xff00_0000_0000_001a_u64;
    for text in
        [format!("{hash:x}"), format!("{hash}"), format!("{}", hash as i64), format!("{hash:b}")]
    {
        let files = [
            ("a.txt", text.clone()),
            ("a.csv", format!("file,hash\na.jpg,{text}\n")),
            ("a.jsonl", format!("{{\"file\": \"a.jpg\", \"hash\": \"{text}\"}}")),
        ];
        for (name, content) in files {
            let (dataset, _) =
                read_dataset(name, content.as_bytes(), "--metric hamming", Role::Items).unwrap();
            assert_eq!(dataset.items().store::<u64>().unwrap(), &[hash], "{content}");
        }
    }
}

#[test]
fn geographic_points_are_found_by_their_names() {
    for text in [
        "name,lat,lon\nOslo,59.9,10.7",
        "LNG;Latitude;id;City\n10,7;59,9;1;Oslo",
        "Town,\"Longitude (deg)\",gps_lat,population\nOslo,10.7,59.9,700000",
    ] {
        let content = read("a.csv", text, "");
        assert_eq!(content.items, ["[59.9, 10.7]"]);
        assert_eq!(content.metric, "haversine");
        assert_eq!(content.labels, ["Oslo"]);
    }
    assert_eq!(read("a.csv", "X,Y\n-73,40\n", "--metric haversine").items, ["[40, -73]"]);
}

#[test]
fn ambiguous_files_are_rejected_with_the_options_for_each_interpretation() {
    for (name, text, options) in [
        ("a.txt", "garden 904\ngarb 7\n", "--from table --columns 1 --metric levenshtein"),
        ("a.txt", "1a2b3c4d\n1a2b3c4e\n", "--metric hamming"),
        ("a.csv", "from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", "--columns 3-4 --metric haversine"),
        ("a.csv", "name,city\nAnn,Rome\n", "--columns 2 --metric levenshtein"),
        ("a.csv", "year,mass,size\n1952,1.5,2.5\n", "--columns 2-3"),
    ] {
        assert_rejected(name, text, "", options);
        assert!(!read(name, text, options).items.is_empty());
    }
}

#[test]
fn unsupported_formats_are_rejected_by_name() {
    assert_rejected("a.phy", " 2 4\na ACGT\nb ACGA\n", "", "PHYLIP");
    assert_rejected("a.h5", "", "", "HDF5");
}

#[test]
fn possible_id_columns_must_be_decided() {
    let counter: String = (0..9).map(|row| format!("{},{},3\n", 100 + row, row % 2)).collect();
    for text in [
        "id,x,y\n17,1,2\n",
        "userId,x,y\n17,1,2\n",
        ",0,1\n0,0.5,1.5\n1,2.5,3.5\n2,4.5,5.5\n",
        ",x,y\n0,1,2\n1,5,3\n",
        "1,0.5,1.5\n2,2.5,3.5\n3,4.5,5.5\n",
        &counter,
    ] {
        assert_rejected(
            "a.csv",
            text,
            "",
            "--columns 2-3   leave it out\n  --columns 1-3   measure it",
        );
    }
    assert_rejected("a.csv", "0.5,1.5,2\n".repeat(8), "", "column 3 may be an id or a class");
}

#[test]
fn columns_are_selected_by_name_position_or_range() {
    let text = "id,X,y\n17,1,2\n";
    for columns in ["x,Y", "2,3", "2-3", "2-"] {
        let content = read("a.csv", text, &format!("--columns {columns}"));
        assert_eq!(content.items, ["[1, 2]"]);
        assert_eq!(content.labels, ["17"]);
    }
    assert_eq!(read("a.csv", text, "--columns y,id").items, ["[2, 17]"]);
    assert_eq!(read("a.csv", "name,2019,2020\na,1,2\n", "--columns 2020").items, ["[2]"]);
    for (columns, cause) in [
        ("z", "no column is named"),
        ("0", "from 1 to 3"),
        ("2-9", "from 1 to 3"),
        ("x,2", "twice"),
    ] {
        assert_rejected("a.csv", text, &format!("--columns {columns}"), cause);
    }
}

#[test]
fn query_columns_are_matched_by_name() {
    let read_queries = |items, queries, options| try_read_queries(items, "q.csv", queries, options);
    assert_eq!(read_queries("x,y\n1,2\n", "Y,id,X\n2,9,1\n", "").unwrap().items, ["[1, 2]"]);
    assert!(
        read_queries("x,y\n1,2\n", "y,z\n2,1\n", "")
            .unwrap_err()
            .contains("no column is named \"x\"")
    );
    assert_eq!(
        read_queries("x,y\n1,2\n", "y,z\n2,1\n", "--query-columns z,y").unwrap().items,
        ["[1, 2]"]
    );
    assert!(read_queries("x,y\n1,2\n", "a,b\n1,2\n", "").unwrap().notes[0].contains("by position"));

    let options = "--columns lon,lat --metric euclidean";
    assert_eq!(
        read_queries("lon,lat\n1,2\n", "latitude,longitude\n2,1\n", options).unwrap().items,
        ["[1, 2]"]
    );
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_has_named_nullable_columns() {
    use parquet::data_type::DoubleType;
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    let schema = parse_message_type("message cities { optional double lon; optional double lat; }");
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.unwrap().into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for value in [10.7, 59.9] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<DoubleType>().write_batch(&[value], Some(&[0, 1]), None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let content = read("a.parquet", file.into_inner().unwrap(), "--skip-bad");
    assert_eq!(content.items, ["[59.9, 10.7]"]);
    assert_eq!(content.positions, [1]);
}
