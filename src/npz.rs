//! Reading a system that Python saved. `docs/file-format.md` defines the format.

mod labels;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

pub use labels::{BinLabels, Label};
use ndarray::Array1;
use ndarray_npy::{ReadNpyExt, ReadableElement};
use serde::Deserialize;
use serde_json::Value;
use zip::ZipArchive;

use crate::{Calibration, MAX_POINTS, PredictiveSystem};

const FORMAT_NAME: &str = "shiftcps.system";
const FORMAT_VERSION: u64 = 1;
const MAX_HEADER_BYTES: u64 = 1 << 26;
/// The length of the `.npy` preamble of a vector.
const PREAMBLE: u64 = 128;

/// Why a file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The file could not be opened.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is from a newer release.
    #[error("the file has format version {0}, and this shiftcps reads up to {FORMAT_VERSION}")]
    Newer(u64),
    /// The file is truncated, corrupt, inconsistent or too large.
    #[error("not a whole shiftcps system: {0}")]
    Invalid(String),
}

fn invalid(reason: impl ToString) -> LoadError {
    LoadError::Invalid(reason.to_string())
}

fn require(condition: bool, reason: &str) -> Result<(), LoadError> {
    if condition { Ok(()) } else { Err(invalid(reason)) }
}

#[derive(Deserialize)]
struct Header {
    rows: u64,
    weighted: bool,
    scaled: bool,
    labels: Option<Vec<Value>>,
}

struct Archive<R> {
    zip: ZipArchive<R>,
    size: u64,
}

impl<R: Read + Seek> Archive<R> {
    fn header(&mut self) -> Result<Header, LoadError> {
        let len = self.zip.by_name("header.npy").map_err(invalid)?.size().saturating_sub(PREAMBLE);
        require(len <= MAX_HEADER_BYTES, "its header is too large")?;
        let header: Value =
            serde_json::from_slice(&self.vector("header", len)?).map_err(invalid)?;
        require(header["format"] == FORMAT_NAME, "its header is of another format")?;
        match header["version"].as_u64() {
            Some(FORMAT_VERSION) => serde_json::from_value(header).map_err(invalid),
            Some(newer @ FORMAT_VERSION..) => Err(LoadError::Newer(newer)),
            _ => Err(invalid("it has no valid format version")),
        }
    }

    /// Reads a member whole, so that its checksum is verified, having checked its size first.
    fn vector<T: ReadableElement>(&mut self, name: &str, len: u64) -> Result<Vec<T>, LoadError> {
        let wrong_shape = format!("its {name} array is not a vector of {len} values");
        let size = PREAMBLE + len * size_of::<T>() as u64;
        let member = self.zip.by_name(&format!("{name}.npy")).map_err(invalid)?;
        require(member.size() == size && size <= self.size, &wrong_shape)?;
        let mut bytes = Vec::with_capacity(size as usize);
        member.take(size + 1).read_to_end(&mut bytes).map_err(invalid)?;
        // The parser allocates whatever shape it reads, and is slow on nested brackets.
        let preamble =
            String::from_utf8_lossy(bytes.get(10..PREAMBLE as usize).unwrap_or_default());
        let plain = bytes.get(6..10) == Some(&[1, 0, 118, 0])
            && preamble.matches(['(', '[', '{']).count() == 2;
        require(plain && preamble.contains(&format!("'shape': ({len},)")), &wrong_shape)?;
        Ok(Array1::<T>::read_npy(bytes.as_slice()).map_err(invalid)?.into_raw_vec_and_offset().0)
    }
}

impl PredictiveSystem {
    /// Reads a file from Python's `PredictiveSystem.save`, with its bins' labels if it has any.
    ///
    /// # Errors
    /// If the file cannot be read, is from a newer release, or is not a whole, consistent system.
    ///
    /// ```
    /// use shiftcps::{PredictiveSystem, Row};
    ///
    /// let (system, labels) = PredictiveSystem::load("tests/fixtures/system-v1.npz")?;
    /// let row = Row::new(0.0).likelihood_ratio(2.0).sigma(1.0).bin(labels.id("north"));
    /// assert_eq!(system.interval(row, 0.9)?, (5.0, 95.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<(Self, BinLabels), LoadError> {
        Self::read(BufReader::new(File::open(path)?))
    }

    /// As [`Self::load`], from memory or any other reader.
    pub fn read(mut reader: impl Read + Seek) -> Result<(Self, BinLabels), LoadError> {
        let size = reader.seek(SeekFrom::End(0))?;
        let mut archive = Archive { zip: ZipArchive::new(reader).map_err(invalid)?, size };
        let Header { rows, weighted, scaled, labels } = archive.header()?;
        require(rows <= MAX_POINTS as u64, "it has too many rows")?;
        let members = 2 + usize::from(weighted) + usize::from(labels.is_some());
        require(archive.zip.len() == members, "its arrays are not those that its header names")?;

        let scores: Vec<f64> = archive.vector("scores", rows)?;
        let ratios: Option<Vec<f64>> =
            weighted.then(|| archive.vector("ratios", rows)).transpose()?;
        let bins: Option<Vec<u32>> =
            labels.is_some().then(|| archive.vector("bins", rows)).transpose()?;
        let (ratios, bins, labels) =
            (ratios.as_deref(), bins.as_deref(), labels.unwrap_or_default());
        Calibration { ratios, bins, ..Calibration::new(&scores) }.check().map_err(invalid)?;

        let bin = |row: usize| bins.map_or(0, |bins| bins[row] as usize);
        let in_order = |row: usize| {
            bin(row) == bin(row - 1) + 1
                || (bin(row) == bin(row - 1) && scores[row - 1] <= scores[row])
        };
        require(
            bin(0) == 0 && (1..scores.len()).all(in_order),
            "its rows are not sorted by bin and score",
        )?;
        require(
            bins.is_none() || bin(scores.len() - 1) + 1 == labels.len(),
            "its bins do not match its labels",
        )?;
        let labels = BinLabels::from_json(&labels)
            .ok_or_else(|| invalid("a bin's label repeats or has a wrong type"))?;
        Ok((Self::from_scores(&scores, ratios, bins, scaled), labels))
    }
}
