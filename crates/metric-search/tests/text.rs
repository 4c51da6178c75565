//! Folding.

use metric_search::text::{Folding, fold};

#[test]
fn fold_equates_spelling_variants() {
    for (variant, plain) in [
        ("Acme™ Pro", "Acme Pro"),
        ("Acme℠ Pro®", "Acme Pro"),
        ("O´Brien", "O'Brien"),
        ("O`Brien", "O’Brien"),
        ("Hawai‘i", "Hawai'i"),
        ("Hawaiʻi", "Hawai'i"),
        ("مُحَمَّد", "محمد"),
        ("محـــمد", "محمد"),
        ("שָׁלוֹם", "שלום"),
        ("ＡＢＣ ㎏", "abc kg"),
        ("İSTANBUL", "istanbul"),
    ] {
        assert_eq!(fold(variant), fold(plain), "{variant}");
    }
}

#[test]
fn fold_removes_default_ignorable_characters() {
    for ignorable in "\u{200b}\u{200c}\u{200d}\u{200e}\u{2060}\u{feff}\u{fe0f}\u{e0100}".chars() {
        assert_eq!(fold(&format!("Ac{ignorable}me")), "acme", "{ignorable:?}");
    }
}

#[test]
fn fold_keeps_text_that_would_become_empty() {
    for text in ["😀", "🚀", "-", "???", "™", ""] {
        assert_eq!(fold(text), text);
    }
}

#[test]
fn fold_keeps_required_marks() {
    for (marked, unmarked) in [("ガス", "カス"), ("कुल", "कल"), ("ไม่", "ไม"), ("ビール", "ビル")]
    {
        assert_ne!(fold(marked), fold(unmarked));
    }
}

#[test]
fn folding_v1_is_unchanged() {
    let text = "Acme™ O´Brien O`Neil Ac\u{200b}me שָׁ";
    assert_eq!(Folding::V1.apply(text), "acmetm o brien o neil ac me ש\u{5b8}\u{5c1}");
    assert_eq!(Folding::V1.apply("???"), "");
}
