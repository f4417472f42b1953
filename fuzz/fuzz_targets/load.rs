//! Loads the fixtures after changes to their members, and then to their raw bytes.

#![no_main]

#[path = "../../tests/support/damage.rs"]
mod damage;

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u32, u8)>, Option<(u32, u8)>)| {
    let (fixture, changes, raw) = input;
    let mut file = damage::changed(damage::FILES[usize::from(fixture) % damage::FILES.len()], &changes);
    if let Some((place, byte)) = raw {
        // The archive's directory is at the end.
        let place = file.len() - 1 - place as usize % file.len().min(16_384);
        file[place] = byte;
    }
    damage::exercise(&file);
});
