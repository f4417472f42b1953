//! Damages files behind good checksums, and asks whatever still loads. The fuzzer shares it.

use std::io::{Cursor, Read, Write};

use shiftcps::{ColumnKind, Features, Model, PredictiveSystem, Row, Side, category_code};

pub const FILES: [&[u8]; 3] = [
    include_bytes!("../fixtures/system-v1.npz"),
    include_bytes!("../fixtures/regressor-v2.npz"),
    include_bytes!("../fixtures/classifier-v2.npz"),
];

/// A file whose members `edit` has changed, given each one's position and name.
pub fn edited(file: &[u8], edit: impl Fn(usize, &str, &mut Vec<u8>)) -> Vec<u8> {
    let mut source = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    let mut target = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for position in 0..source.len() {
        let (mut member, mut bytes) = (source.by_index(position).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        let name = String::from_utf8_lossy(member.name_raw());
        edit(position, &name, &mut bytes);
        target.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        target.write_all(&bytes).unwrap();
    }
    target.finish().unwrap().into_inner()
}

/// Each change is a member, a place after its preamble, and the byte to put there.
pub fn changed(file: &[u8], changes: &[(u8, u32, u8)]) -> Vec<u8> {
    let members = zip::ZipArchive::new(Cursor::new(file)).unwrap().len();
    edited(file, |position, _, bytes| {
        let content = &mut bytes[128..];
        for &(member, place, byte) in changes {
            if usize::from(member) % members == position && !content.is_empty() {
                content[place as usize % content.len()] = byte;
            }
        }
    })
}

/// Loads a file in both ways, and asks about some rows. Errors are fine; a panic is not.
pub fn exercise(file: &[u8]) {
    if let Ok((system, _)) = PredictiveSystem::read(Cursor::new(file)) {
        for bin in 0..6 {
            let row = Row::new(0.0).likelihood_ratio(2.0).sigma(1.0).bin(bin);
            assert!(system.cdf(row, 2.0, 0.5).iter().all(|share| (0.0..=1.0).contains(share)));
        }
    }
    let Ok(model) = Model::read(Cursor::new(file)) else { return };
    let (mut workspace, mut members) = (model.workspace(), vec![false; model.classes().len()]);
    for number in [12.0, -1e300, f64::INFINITY, f64::NAN] {
        let cell =
            |&kind| if kind == ColumnKind::Category { category_code("south") } else { number };
        let cells: Vec<f64> = model.column_kinds().iter().map(cell).collect();
        if let Ok(prediction) = model.predict(Features::new(&cells), &mut workspace) {
            _ = (prediction.interval(0.8), prediction.quantile(0.5, Side::Point));
            _ = prediction.set(0.8, &mut members);
        }
    }
}
