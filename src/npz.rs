//! Reading the parts of a file that Python saved. `docs/file-format.md` defines the format.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::{Value as Json, json};
use zip::ZipArchive;

use crate::parts::{Elements, FORMAT_VERSION, Loaded, Part, Value, invalid, require};
use crate::{BinLabels, LoadError, Model, PredictiveSystem};

const FORMAT_NAME: &str = "shiftcps.system";
const MAX_HEADER_BYTES: u64 = 1 << 26;
/// The length of a member's `.npy` preamble.
const PREAMBLE: usize = 128;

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
    pub fn read(reader: impl Read + Seek) -> Result<(Self, BinLabels), LoadError> {
        let root = read_root(reader)?;
        root.expect("predictive")?;
        Self::from_table(root.get("table")?)
    }
}

impl Model {
    /// Reads a file from an estimator's `export`.
    ///
    /// # Errors
    /// If the file cannot be read, is from a newer release, or is not a whole, consistent model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::read(BufReader::new(File::open(path)?))
    }

    /// As [`Self::load`], from memory or any other reader.
    pub fn read(reader: impl Read + Seek) -> Result<Self, LoadError> {
        Self::from_part(&read_root(reader)?)
    }
}

fn read_root(mut reader: impl Read + Seek) -> Loaded<Part> {
    let unread_bytes = reader.seek(SeekFrom::End(0))?;
    let zip = ZipArchive::new(reader).map_err(invalid)?;
    let mut archive = Archive { zip, unread_bytes, names_read: BTreeSet::new() };
    let size = archive.zip.by_name("header.npy").map_err(invalid)?.size();
    require(size <= MAX_HEADER_BYTES + PREAMBLE as u64, "its header is too large")?;
    let text = archive.member("header", "|u1", &[(size as usize).saturating_sub(PREAMBLE)], 1)?;
    let mut header: Json = serde_json::from_slice(&text[PREAMBLE..]).map_err(invalid)?;
    require(header["format"] == FORMAT_NAME, "its header is of another format")?;
    let root = match header["version"].as_u64() {
        Some(1) => root_of_format_1(&header)?,
        Some(FORMAT_VERSION) => header["root"].take(),
        Some(newer @ FORMAT_VERSION..) => return Err(LoadError::Newer(newer)),
        _ => return Err(invalid("it has no valid format version")),
    };
    match archive.value(root)? {
        Value::Part(root) if archive.names_read.len() == archive.zip.len() => Ok(root),
        _ => Err(invalid("its arrays are not those that its header names")),
    }
}

fn root_of_format_1(header: &Json) -> Loaded<Json> {
    let weighted = header["weighted"].as_bool().ok_or_else(|| invalid("it has no 'weighted'"))?;
    let array = |name, dtype| json!({"array": name, "dtype": dtype, "shape": [header["rows"]]});
    let table = json!({
        "kind": "table",
        "scaled": header["scaled"],
        "labels": header["labels"],
        "scores": array("scores", "<f8"),
        "ratios": weighted.then(|| array("ratios", "<f8")),
        "bins": (!header["labels"].is_null()).then(|| array("bins", "<u4")),
    });
    Ok(json!({"kind": "predictive", "table": table}))
}

struct Archive<R> {
    zip: ZipArchive<R>,
    /// Members may overlap, so all of them together may claim no more than the file holds.
    unread_bytes: u64,
    names_read: BTreeSet<String>,
}

impl<R: Read + Seek> Archive<R> {
    /// The parser has limited the depth of `json`.
    fn value(&mut self, json: Json) -> Loaded<Value> {
        Ok(match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(flag),
            Json::String(text) => Value::Text(text),
            Json::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(integer), _) => Value::Integer(integer),
                (_, Some(float)) if number.is_f64() => Value::Float(float),
                _ => return Err(invalid("it holds an integer of more than 64 bits")),
            },
            Json::Array(items) => {
                Value::List(items.into_iter().map(|item| self.value(item)).collect::<Loaded<_>>()?)
            }
            Json::Object(mut fields) => {
                let kind = fields.remove("kind");
                let fields = fields.into_iter().map(|(name, item)| Ok((name, self.value(item)?)));
                let fields = fields.collect::<Loaded<_>>()?;
                match kind {
                    Some(Json::String(kind)) => Value::Part(Part { kind, fields }),
                    _ => self.array(&Part { kind: "header".into(), fields })?,
                }
            }
        })
    }

    fn array(&mut self, link: &Part) -> Loaded<Value> {
        fn parse<T, const N: usize>(bytes: &[u8], element: impl Fn([u8; N]) -> T) -> Vec<T> {
            bytes[PREAMBLE..].as_chunks().0.iter().copied().map(element).collect()
        }
        let (name, dtype, shape): (_, _, Vec<usize>) =
            (link.get("array")?, link.get("dtype")?, link.get("shape")?);
        let mut read = |item_size| self.member(name, dtype, &shape, item_size);
        let elements = match dtype {
            "<f8" => Elements::F64(parse(&read(8)?, f64::from_le_bytes)),
            "<i8" => Elements::I64(parse(&read(8)?, i64::from_le_bytes)),
            "<i4" => Elements::I32(parse(&read(4)?, i32::from_le_bytes)),
            "<u4" => Elements::U32(parse(&read(4)?, u32::from_le_bytes)),
            "|b1" => Elements::Bool(parse(&read(1)?, |[byte]| byte != 0)),
            _ => return Err(link.fault("dtype")),
        };
        Ok(Value::Array(elements, shape))
    }

    /// Reads a member whole, so that its checksum is verified, having checked its size first.
    fn member(&mut self, name: &str, dtype: &str, shape: &[usize], item: u64) -> Loaded<Vec<u8>> {
        let absent =
            || invalid(format!("it has no array '{name:.60}' of the shape and type named"));
        let (described, count) = match *shape {
            [len] if len >> 31 < 2 => (format!("({len},)"), len as u64),
            [rows, width] if (rows | width) >> 31 < 2 => {
                (format!("({rows}, {width})"), rows as u64 * width as u64)
            }
            _ => return Err(absent()),
        };
        let size = count.saturating_mul(item).saturating_add(PREAMBLE as u64);
        let member = self.zip.by_name(&format!("{name}.npy")).map_err(|_| absent())?;
        if member.size() != size || size > self.unread_bytes || !self.names_read.insert(name.into())
        {
            return Err(absent());
        }
        self.unread_bytes -= size;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).map_err(invalid)?;
        member.take(size + 1).read_to_end(&mut bytes).map_err(invalid)?;
        let text =
            format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {described}, }}");
        let preamble = [b"\x93NUMPY\x01\x00\x76\x00", format!("{text:117}\n").as_bytes()].concat();
        let is_whole = bytes.len() as u64 == size && bytes.starts_with(&preamble);
        if is_whole { Ok(bytes) } else { Err(absent()) }
    }
}
