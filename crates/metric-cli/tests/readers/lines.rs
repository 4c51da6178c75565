//! Lines, hexadecimal, FASTA, FASTQ and PHYLIP.

use crate::*;

#[test]
fn blank_lines_and_trimming_are_reported() {
    let content = read("words", "a b \n\n# c\n", "");
    assert_eq!(content.items, ["a b", "# c"]);
    assert_eq!(content.lines, [1, 3]);
    assert!(content.notes[0].contains("line 2") && content.notes[1].contains("trimmed"));
}

#[test]
fn hex_accepts_prefixes_upper_case_and_labels() {
    let content = read("a.hex", "# hashes\n0x00Ff\ta b.png\n  0XF00F,c\n1234\n", "");
    assert_eq!(content.items, ["00ff", "f00f", "1234"]);
    assert_eq!(content.labels, ["a b.png", "c", ""]);
    assert_eq!(read("a.hex", "abc", "").items, ["0abc"]);
    assert_eq!(read("a", "#FPS1\n#num_bits=16\nff03\tmol\textra\n", "").labels, ["mol"]);
}

#[test]
fn invalid_hex_is_rejected() {
    assert_rejected(
        "a.hex",
        "00ff\n0ff\n",
        "",
        "line 2: expected 4 digits, as in the first item, got 3",
    );
    for code in ["00fg", "0x", "0x0x00", "é"] {
        let cause = format!("line 2: expected hexadecimal digits, got {code:?}");
        assert_rejected("a.hex", format!("00ff\n{code}\n"), "", &cause);
    }
}

#[test]
fn fasta_may_be_wrapped_and_in_lower_case() {
    let content = read("a.fa", "\n>one gene\nac gt\nAC\n\n>two\nn-n\n", "");
    assert_eq!(content.items, ["ACGTAC", "NN"]);
    assert_eq!(content.lines, [2, 6]);
    assert_eq!(content.labels, ["one gene", "two"]);
}

#[test]
fn sequences_are_detected_after_comments_and_may_be_wrapped() {
    for (name, text) in [
        ("a", ";note\n>a\nA-C\n;note\nG\n>b\ntt\n"),
        ("a.pro", "# from a database\n>a\nAC\nG\n>b\nTT\n"),
        ("a.fq", "@a\nACG\n+\nIII\n@b\nTT\n+\nII\n  \n"),
        ("a.fastq", "@a\nAC\nG\n+a\n@I\n+\n@b\nT\nT\n+\n@\n@\n"),
        ("reads", "@a\nAC\nG\n+\nII\nI\n@b\nTT\n+\nII\n"),
    ] {
        assert_eq!(read(name, text, "").items, ["ACG", "TT"], "{text}");
    }
}

#[test]
fn invalid_sequences_are_rejected() {
    assert_rejected("a.fasta", "ACGT\n", "", "line 1: expected '>'");
    assert_rejected("a.fasta", ">a\n>b\nAC\n", "", "line 1: the name has no sequence");
    assert_rejected("a.fasta", ">a\nAC\n>b\n", "", "line 3: the name has no sequence");
    assert_rejected("a.fasta", ">a\nAC\nGT>b\nAC\n", "", "line 3: '>' is not a residue");
    assert_rejected("a.fastq", "@a\nACG\n+\nII\n", "", "line 1: the read is truncated");
    assert_rejected(
        "a.fastq",
        "@a\nACG\n+\nII\n@b\nTT\n+\nII\n",
        "",
        "line 1: the read has 3 residues",
    );
}

#[test]
fn phylip_accepts_every_shape_and_style_of_name() {
    for (text, last_name) in [
        ("3\na\nb 1\nc 2\n 3\n", "c"),
        ("3\na 0\nb 1 0\nc 2 3 0\n", "c"),
        ("3\na_long_name_1 0 1 2\nb 1 0 3\na_long_name_3 2 3\n 0\n", "a_long_name_3"),
        ("  3\nE. coli   0 1 2\nH. sapiens1 0 3\nMus mus   2 3 0\n", "Mus mus"),
        ("  3\nStrain 1  \nStrain 2  1\nStrain 3  2 3\n", "Strain 3"),
        ("  3\nStrain 1  0\nStrain 2  1 0\nStrain 3  2 3 0\n", "Strain 3"),
    ] {
        let content = read("a", text, "--metric precomputed");
        assert_eq!(content.items, ["[0, 1, 2]", "[1, 0, 3]", "[2, 3, 0]"], "{text}");
        assert_eq!(content.labels[2], last_name);
    }
    assert_rejected("a.dist", "3\na\nb 1\nc 2\n", "--metric precomputed", "declares 3 items");
}
