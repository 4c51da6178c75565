//! NumPy, `.fvecs` and `.bvecs`.

use crate::*;

pub fn create_npy(dtype: &str, fortran_order: &str, shape: &str, bytes: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [&b"\x93NUMPY\x01\x00"[..], &(header.len() as u16).to_le_bytes(), header.as_bytes(), bytes]
        .concat()
}

pub fn create_bvecs(rows: &[&[u8]]) -> Vec<u8> {
    rows.iter().flat_map(|row| [&(row.len() as u32).to_le_bytes(), *row].concat()).collect()
}

#[test]
fn npy_reader_accepts_every_numeric_type_in_either_byte_order() {
    let cases: [(&str, &[u8], Kind, &str); 12] = [
        ("b1", &[1], Kind::U8, "[1]"),
        ("u1", &[200], Kind::U8, "[200]"),
        ("i1", &[0xfe], Kind::F32, "[-2]"),
        ("u2", &300_u16.to_le_bytes(), Kind::F32, "[300]"),
        ("i2", &(-300_i16).to_le_bytes(), Kind::F32, "[-300]"),
        ("f2", &0x3e00_u16.to_le_bytes(), Kind::F32, "[1.5]"),
        ("f4", &0.1_f32.to_le_bytes(), Kind::F32, "[0.1]"),
        ("u4", &u32::MAX.to_le_bytes(), Kind::F64, "[4294967295]"),
        ("i4", &(-7_i32).to_le_bytes(), Kind::F64, "[-7]"),
        ("u8", &7_u64.to_le_bytes(), Kind::F64, "[7]"),
        ("i8", &(-7_i64).to_le_bytes(), Kind::F64, "[-7]"),
        ("f8", &0.1_f64.to_le_bytes(), Kind::F64, "[0.1]"),
    ];
    for (dtype, little_endian, kind, expected) in cases {
        let big_endian: Vec<u8> = little_endian.iter().rev().copied().collect();
        for (order, bytes) in [('<', little_endian), ('>', &big_endian)] {
            let file = create_npy(&format!("{order}{dtype}"), "False", "(1, 1)", bytes);
            let content = read("a.npy", file, "--metric euclidean");
            assert_eq!(content.items, [expected], "{order}{dtype}");
            assert_eq!(content.kind, Some(kind), "{order}{dtype}");
        }
    }
}

#[test]
fn npy_reader_accepts_either_order_of_axes() {
    for (fortran_order, shape, stored) in [
        ("False", "(2, 4)", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("False", "(2, 2, 2)", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("True", "(2, 4)", [0, 4, 1, 5, 2, 6, 3, 7]),
        ("True", "(2, 2, 2)", [0, 4, 2, 6, 1, 5, 3, 7]),
    ] {
        let file = create_npy("|u1", fortran_order, shape, &stored);
        assert_eq!(read("a.npy.gz", compress(&file), "").items, ["[0, 1, 2, 3]", "[4, 5, 6, 7]"]);
        assert_eq!(read("a.npy", file, "--limit 1").items, ["[0, 1, 2, 3]"]);
    }
}

#[test]
fn one_dimensional_array_may_be_one_query() {
    let file = create_npy("=u1", "False", "(2L,)", &[7, 9]);
    assert_eq!(read("a.npy", &file, "").items, ["[7]", "[9]"]);
    assert_eq!(try_read_queries("x,y\n1,2\n", "q.npy", file, "").unwrap().items, ["[7, 9]"]);
}

#[test]
fn one_dimensional_array_of_64_bit_integers_holds_hashes() {
    let hash = 0xf591_52d5_3d4a_14e9_u64;
    for (dtype, options) in [("<u8", ""), ("<i8", ""), ("<i8", "--metric hamming")] {
        let content =
            read("a.npy", create_npy(dtype, "False", "(1,)", &hash.to_le_bytes()), options);
        assert_eq!(content.items, [hash.to_string()]);
        assert_eq!(content.metric, "hamming");
    }
}

#[test]
fn npz_with_several_arrays_needs_a_name() {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, value) in [("x.npy", 1), ("y.npy", 2)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&create_npy("|u1", "False", "(1, 1)", &[value])).unwrap();
    }
    let file = archive.finish().unwrap().into_inner();
    assert_rejected("a.npz", &file, "", "--columns y");
    assert_eq!(read("a.npz", file, "--columns y").items, ["[2]"]);
}

#[test]
fn npy_reader_rejects_invalid_headers() {
    let nested = format!("{}1{}", "(".repeat(200), ")".repeat(200));
    for (dtype, shape, cause) in [
        ("<f4", "(200000, 1000)", "is truncated"),
        ("<f4", "(10000000000, 1000)", "exceeds the limit of 8 GiB"),
        ("|u1", "(1000000000, 1)", "is truncated"),
        ("<f4", "(4294967296, 4294967296, 2)", "expected vectors of 1 to"),
        ("<f4", "(1000000000000, 0)", "expected vectors of 1 to"),
        ("<f4", "(0, 2)", "data follows the array"),
        ("<f4", "()", "got a single number"),
        ("<f4", &nested, "expected a plain array"),
        ("|O", "(1, 1)", "expected a plain array"),
        ("<c8", "(1, 1)", "expected a plain array"),
        ("<i8", "(1, 1)", "row 0: 72340172838076673 is too large"),
    ] {
        assert_rejected("a.npy", create_npy(dtype, "False", shape, &[1; 8]), "", cause);
    }
    assert_rejected(
        "a.npy",
        b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
        "",
        "invalid header length 4294967295",
    );
    assert_rejected("a.npy", "1,2,3", "", "magic number");
}

#[test]
fn vecs_reader_checks_each_dimension() {
    assert_eq!(read("a.bvecs", create_bvecs(&[&[1, 2], &[3, 4]]), "").items, ["[1, 2]", "[3, 4]"]);
    let floats = [1_u32.to_le_bytes(), 0.5_f32.to_le_bytes()].concat();
    assert_eq!(read("a.fvecs", &floats, "").items, ["[0.5]"]);
    assert_rejected("a.fvecs", &floats[..7], "", "row 0: the file is truncated");
    assert_rejected("a.fvecs", [0xff; 8], "", "got 4294967295");
    assert_rejected("a.bvecs", create_bvecs(&[&[1, 2], &[3]]), "", "row 1: expected dimension 2");
}
