//! Files that Python saved, whole and damaged.

#[path = "support/damage.rs"]
mod damage;

use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shiftcps::{BinLabels, LoadError, Model, PredictiveSystem, Row};

const FILE: &[u8] = damage::FILES[0];

fn read(bytes: &[u8]) -> Result<(PredictiveSystem, BinLabels), LoadError> {
    PredictiveSystem::read(Cursor::new(bytes))
}

fn row(bin: u32) -> Row {
    Row::new(0.0).likelihood_ratio(2.0).sigma(1.0).bin(bin)
}

fn assert_is_the_fixture((system, labels): &(PredictiveSystem, BinLabels)) {
    assert_eq!(system.interval(row(labels.id("north")), 0.9), Ok((5.0, 95.0)));
    assert_eq!(system.cdf(row(labels.id(-3)), 2.0, 0.5), Ok(0.375));
    assert_eq!([labels.id(-3.0), labels.id(true), labels.id(2.5), labels.id("süd")], [0, 1, 2, 4]);
    assert_eq!(
        system.interval(row(labels.id("west")), 0.1),
        Ok((f64::NEG_INFINITY, f64::INFINITY))
    );
}

fn replaced(member: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    damage::edited(FILE, |_, name, bytes| {
        if name != member {
            return;
        }
        let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes[start..][..new.len()].copy_from_slice(new);
    })
}

#[test]
fn version_1_loads() {
    assert_is_the_fixture(&read(FILE).unwrap());
    assert_is_the_fixture(&read(&damage::changed(FILE, &[])).unwrap());
}

#[test]
fn a_newer_file_is_named_as_such() {
    let file = replaced("header.npy", br#""version": 1"#, br#""version": 3"#);
    assert!(matches!(read(&file), Err(LoadError::Newer(3))));
}

#[test]
fn inconsistent_files_are_refused() {
    for file in [
        replaced("header.npy", br#""rows": 106"#, br#""rows": 105"#),
        replaced("header.npy", b"2.5", b"1.0"),
        replaced("scores.npy", b"(106,), }         ", b"(99999999999999,)}"),
        replaced("scores.npy", &3.0_f64.to_le_bytes(), &f64::NAN.to_le_bytes()),
        replaced("scores.npy", &3.0_f64.to_le_bytes(), &0.0_f64.to_le_bytes()),
        replaced("ratios.npy", &3.0_f64.to_le_bytes(), &(-1.0_f64).to_le_bytes()),
        replaced("bins.npy", &4_u32.to_le_bytes(), &5_u32.to_le_bytes()),
    ] {
        assert!(matches!(read(&file), Err(LoadError::Invalid(_))));
    }
}

#[test]
fn a_cyclic_tree_or_an_index_out_of_range_is_refused() {
    for (member, value, reason) in [
        ("shape.errors.trees.left.npy", 0, "cyclic"),
        ("shape.errors.trees.right.npy", i32::MAX, "out of range"),
        ("shape.errors.trees.feature.npy", 1 << 30, "do not match"),
        ("learners.0.groves.0.trees.feature.npy", 3, "its columns"),
    ] {
        let file = damage::edited(damage::FILES[1], |_, name, bytes| {
            if name == member {
                bytes[128..132].copy_from_slice(&value.to_le_bytes());
            }
        });
        assert!(Model::read(Cursor::new(file)).unwrap_err().to_string().contains(reason));
    }
}

#[test]
fn every_truncation_is_refused() {
    assert!((0..FILE.len()).all(|len| read(&FILE[..len]).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn damage_is_refused_or_harmless(changes in prop::collection::vec((0..FILE.len(), any::<u8>()), 1..4)) {
        let mut file = FILE.to_vec();
        for (position, byte) in changes {
            file[position] = byte;
        }
        if let Ok(loaded) = read(&file) {
            assert_is_the_fixture(&loaded);
        }
    }

}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn whatever_loads_answers_without_a_panic(
        file in prop::sample::select(&damage::FILES[..]),
        changes in prop::collection::vec(any::<(u8, u32, u8)>(), 1..3),
    ) {
        damage::exercise(&damage::changed(file, &changes));
    }
}
