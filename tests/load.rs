//! Files that Python saved, whole and damaged.

use std::io::{Cursor, Read, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shiftcps::{BinLabels, LoadError, PredictiveSystem, Row};

const FILE: &[u8] = include_bytes!("fixtures/system-v1.npz");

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

/// The fixture with some bytes of one member replaced, and its checksums made good.
fn edited(member: &str, edit: impl Fn(&mut Vec<u8>)) -> Vec<u8> {
    let mut source = zip::ZipArchive::new(Cursor::new(FILE)).unwrap();
    let mut target = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["header.npy", "scores.npy", "ratios.npy", "bins.npy"] {
        let mut bytes = Vec::new();
        source.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
        if name == member {
            edit(&mut bytes);
        }
        target.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        target.write_all(&bytes).unwrap();
    }
    target.finish().unwrap().into_inner()
}

fn replaced(member: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    edited(member, |bytes| {
        let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes[start..][..new.len()].copy_from_slice(new);
    })
}

#[test]
fn version_1_loads() {
    assert_is_the_fixture(&read(FILE).unwrap());
    assert_is_the_fixture(&read(&edited("", |_| ())).unwrap());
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

    #[test]
    fn whatever_loads_gives_probabilities(
        member in prop::sample::select(vec!["header.npy", "scores.npy", "ratios.npy", "bins.npy"]),
        position in any::<prop::sample::Index>(),
        byte in any::<u8>(),
    ) {
        if let Ok((system, _)) = read(&edited(member, |bytes| *position.get_mut(bytes) = byte)) {
            prop_assert!((0..6).all(|bin| (0.0..=1.0).contains(&system.cdf(row(bin), 2.0, 0.5).unwrap())));
        }
    }
}
