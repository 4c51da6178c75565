//! Encodings, line ends, compression and limits, which all text formats share.

use crate::*;

#[test]
fn encodings_and_line_ends_do_not_change_the_content() {
    for (name, text) in TEXT_FILES {
        let with_bom = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants: [Vec<u8>; 7] = [
            with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            with_bom.into(),
            text.replace('\n', "\r").into(),
            text.replace('é', "e\u{301}").into(),
            text.trim_end().into(),
            format!("{text}\n \n").into(),
        ];
        for bytes in variants {
            assert_eq!(read(name, &bytes, ""), read(name, text, ""), "{name}: {bytes:?}");
        }
    }
}

#[test]
fn encoding_accepts_labels_and_code_pages() {
    for encoding in ["cp932", "CP-932", "shift_jis", "shift-jis", "windows-31j"] {
        assert_eq!(
            read("a.txt", b"\x93\xfa\x96\x7b\n", &format!("--encoding {encoding}")).items,
            ["日本"]
        );
    }
    assert_eq!(read("a.txt", b"\xc7\xd1\n", "--encoding cp949").items, ["한"]);
    assert_eq!(read("a.txt", b"caf\xe9\n", "--encoding latin-1").items, ["café"]);
    assert_eq!(read("a.txt", "\u{feff}é\n", "--encoding utf-8-sig").items, ["é"]);
}

#[test]
fn gzip_may_have_several_members_and_zero_padding() {
    for (name, text) in TEXT_FILES {
        let (start, end) = text.as_bytes().split_at(7);
        let bytes = [compress(start), vec![0; 3], compress(end), vec![0; 100_000]].concat();
        assert_eq!(read(&format!("{name}.gz").to_uppercase(), bytes, ""), read(name, text, ""));
    }
}

#[test]
fn truncated_gzip_is_rejected() {
    for (name, text) in TEXT_FILES {
        let bytes = compress(text);
        for length in 0..bytes.len() {
            assert_rejected(&format!("{name}.gz"), &bytes[..length], "", "");
        }
    }
}

#[test]
fn lines_are_counted_across_buffers() {
    for (name, line) in [("a.txt", "a\r\n"), ("a.csv", "1\r\n"), ("a.hex", "1\r\n")] {
        assert!(read(name, line.repeat(100_000), "").lines.into_iter().eq(1..=100_000), "{name}");
    }
}

#[test]
fn limit_reads_the_first_items() {
    for (name, text) in TEXT_FILES {
        assert_eq!(read(name, text, "--limit 2").lines, read(name, text, "").lines[..2], "{name}");
    }
    assert_eq!(read("a.csv", "x,y\n1,\n2,3\n4,5\n6,7\n", "--limit 2 --skip-bad").positions, [1, 2]);
}

#[test]
fn invalid_text_is_rejected_with_its_line() {
    assert_rejected("a.txt", b"tea\r\ncaf\xe9\n", "", "line 2: the text is not UTF-8");
    assert_rejected("a.csv", b"tea,1\ncaf\xe9,2\n", "", "line 2: the text is not UTF-8");
    assert_rejected("a.txt", b"t\0e\0a\0", "", "line 1: found a zero byte");
    assert_rejected("a.txt.gz", "plain text, long enough for a header", "", "gzip");
}

#[test]
fn empty_files_are_rejected() {
    for name in ["a.txt", "a.csv", "a.hex", "a.fasta", "a.jsonl", "a.fvecs", "a.bvecs"] {
        assert_rejected(name, "", "", "has no items");
    }
}

#[test]
fn overlong_lines_are_rejected() {
    let bytes = [b">a\n".to_vec(), vec![b'a'; 17 << 20]].concat();
    for name in ["a.txt", "a.csv", "a.fasta"] {
        assert_rejected(name, &bytes, "", "line 2: the line exceeds the limit of 16 MiB");
    }
}
