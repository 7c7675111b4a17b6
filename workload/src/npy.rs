//! Arrays saved by NumPy.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use kernmark_core::{ElementType, Error, Result, Tensor};
use kernmark_model::values::strings;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::Memory;

/// NumPy's own limit.
const MOST_HEADER_BYTES: usize = 10_000;

/// A plain array's header has two.
const MOST_BRACKETS: usize = 6;

/// An array in the type that it was saved in.
#[derive(Debug)]
pub enum Array {
    /// Floats, integers or booleans.
    Numbers(Tensor),
    /// As [`strings`] holds them.
    Strings(Tensor),
}

impl Array {
    /// Its tensor, unless that is of strings.
    pub fn numbers(self) -> Result<Tensor> {
        match self {
            Self::Numbers(tensor) => Ok(tensor),
            Self::Strings(_) => {
                Err(Error::invalid("its dtype is of strings, not a plain float, integer or bool"))
            }
        }
    }

    /// For a model's output, which has the type u8 if it is of strings.
    pub fn held_as(self, wanted: ElementType) -> Result<Tensor> {
        match self {
            Self::Strings(tensor) if wanted == ElementType::U8 => Ok(tensor),
            other => convert(other.numbers()?, wanted),
        }
    }
}

/// Reads an array as `wanted`. NumPy saves 64-bit numbers unless told otherwise, so floats are
/// rounded to a narrower type, and integers are taken where every one fits.
pub fn read(path: &Path, wanted: ElementType) -> Result<Tensor> {
    let converted = load(path).and_then(|array| convert(array.numbers()?, wanted));
    converted.map_err(|error| error.at(path.display()))
}

/// The array of a `.npy` file.
pub fn load(path: &Path) -> Result<Array> {
    let unreadable = |error| Error::invalid(format!("cannot read it: {error}"));
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() || file.len() as f64 > Memory::now().total_bytes / 4.0 {
        return Err(Error::invalid(
            "it must be a file of at most a quarter of this machine's memory",
        ));
    }
    parse(&std::fs::read(path).map_err(unreadable)?)
}

/// The arrays of an `.npz` file, by name.
pub fn load_archive(path: &Path) -> Result<BTreeMap<String, Array>> {
    let file = std::fs::File::open(path)
        .map_err(|error| Error::invalid(format!("cannot read it: {error}")))?;
    let damaged = |error: &dyn std::fmt::Display| {
        Error::invalid(format!("not an .npz file, or damaged ({error}); write it with numpy.savez"))
    };
    let mut archive = zip::ZipArchive::new(file).map_err(|error| damaged(&error))?;
    let (mut arrays, mut room_bytes) = (BTreeMap::new(), (Memory::now().total_bytes / 4.0) as u64);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|error| damaged(&error))?;
        let (name, size) = (String::from_utf8_lossy(entry.name_raw()).into_owned(), entry.size());
        room_bytes = room_bytes.checked_sub(size).ok_or_else(|| {
            Error::invalid("its arrays may take at most a quarter of this machine's memory")
        })?;
        let mut bytes = Vec::new();
        // One byte more reaches the end, where the checksum is tested.
        entry.by_ref().take(size + 1).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        let name = name.strip_suffix(".npy").unwrap_or(&name);
        arrays.insert(name.into(), parse(&bytes).map_err(|error| error.at(format!("`{name}`")))?);
    }
    Ok(arrays)
}

/// A tensor as a `.npy` file. Floats that NumPy lacks are written as f32.
pub fn encode(tensor: Tensor) -> Result<Vec<u8>> {
    use ElementType::{Bool, F16, F32, F64};
    let is_foreign = tensor.element().is_float() && ![F16, F32, F64].contains(&tensor.element());
    let tensor = if is_foreign { convert(tensor, F32)? } else { tensor };
    let kind = match (tensor.element(), tensor.element().integers()) {
        (Bool, _) => 'b',
        (_, None) => 'f',
        (_, Some(values)) if *values.start() < 0 => 'i',
        _ => 'u',
    };
    let shape: String = tensor.shape().iter().map(|extent| format!("{extent}, ")).collect();
    let size = tensor.element().size();
    let header =
        format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The data starts at a multiple of 64 bytes, after ten of its own and a line break.
    let header = format!("{header:0$}\n", (header.len() + 11).next_multiple_of(64) - 11);
    let length = (header.len() as u16).to_le_bytes();
    Ok([b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), tensor.bytes()].concat())
}

fn parse(bytes: &[u8]) -> Result<Array> {
    check_header(bytes)?;
    let mut data = bytes;
    let header = NpyHeader::from_reader(&mut data).map_err(|error| {
        Error::invalid(format!("not a .npy file ({error}); write one array with numpy.save"))
    })?;
    if let Some(strings) = parse_strings(&header, data) {
        return strings.map(Array::Strings);
    }
    let (element, endianness) = element(&header.dtype()).ok_or_else(|| {
        let dtype = header.dtype().descr();
        Error::invalid(format!("its dtype {dtype} is not a plain float, integer or bool, or `str`"))
    })?;
    let mut shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
    let mut data = data.to_vec();
    if endianness == Endianness::Big {
        data.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    let fortran = header.order() == Order::Fortran;
    if fortran {
        shape.reverse();
    }
    let tensor = Tensor::new(element, shape, data)
        .map_err(|error| Error::invalid(format!("it is cut short or damaged: {error}")))?;
    Ok(Array::Numbers(if fortran { transposed(&tensor) } else { tensor }))
}

/// `None` unless the array is of NumPy's `str_` or `bytes_`, which it pads with zeros.
fn parse_strings(header: &NpyHeader, data: &[u8]) -> Option<Result<Tensor>> {
    let DType::Plain(plain) = header.dtype() else { return None };
    let letter_bytes = match plain.type_char() {
        TypeChar::UnicodeStr => 4,
        TypeChar::ByteStr => 1,
        _ => return None,
    };
    let letter = |bytes: &[u8; 4]| {
        let is_big = plain.endianness() == Endianness::Big;
        let code = if is_big { u32::from_be_bytes(*bytes) } else { u32::from_le_bytes(*bytes) };
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    let decode = |padded: &[u8]| {
        let text = match letter_bytes {
            1 => String::from_utf8_lossy(padded).into_owned(),
            _ => padded.as_chunks().0.iter().map(letter).collect(),
        };
        text.trim_end_matches('\0').to_owned()
    };
    let shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
    if header.order() == Order::Fortran && shape.len() > 1 {
        return Some(Err(Error::invalid(
            "its strings go by column; save numpy.ascontiguousarray of it",
        )));
    }
    let each_bytes = (plain.size_field() as usize).saturating_mul(letter_bytes).max(1);
    let all: Vec<_> = data.chunks_exact(each_bytes).map(decode).collect();
    let tensor = strings::padded(&shape, &all, 1);
    Some(tensor.map_err(|error| Error::invalid(format!("it is cut short or damaged: {error}"))))
}

/// The header is Python, whose parser takes time that doubles with each bracket, and its length and
/// its shape are taken on trust.
fn check_header(file: &[u8]) -> Result<()> {
    let (start, length) = match *file {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => {
            (10, u32::from_le_bytes([a, b, 0, 0]))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => {
            (12, u32::from_le_bytes([a, b, c, d]))
        }
        _ => return Ok(()),
    };
    let header =
        file[start..].get(..length as usize).filter(|header| header.len() <= MOST_HEADER_BYTES);
    let header = header
        .ok_or_else(|| Error::invalid("it is cut short or damaged: its header is too long"))?;
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(Error::invalid("its dtype is not a plain float, integer or bool"));
    }
    let text = String::from_utf8_lossy(header);
    let extents = text.rsplit('(').next().unwrap_or_default().split(|c: char| !c.is_ascii_digit());
    let elements: f64 = extents
        .filter_map(|extent| extent.parse::<f64>().ok())
        .map(|extent| extent.max(1.0))
        .product();
    if elements > 1e18 {
        return Err(Error::invalid("it is cut short or damaged: its shape overflows"));
    }
    Ok(())
}

fn element(dtype: &DType) -> Option<(ElementType, Endianness)> {
    use ElementType::*;
    let DType::Plain(plain) = dtype else { return None };
    let family: &[_] = match plain.type_char() {
        TypeChar::Bool => &[Bool],
        TypeChar::Int => &[I8, I16, I32, I64],
        TypeChar::Uint => &[U8, U16, U32, U64],
        TypeChar::Float => &[F16, F32, F64],
        _ => return None,
    };
    let element = family.iter().find(|element| element.size() as u64 == plain.size_field())?;
    Some((*element, plain.endianness()))
}

/// The tensor with its axes in reverse order.
fn transposed(tensor: &Tensor) -> Tensor {
    let (bits, shape): (Vec<_>, _) = (tensor.bits().collect(), tensor.shape());
    let mut next = 0;
    Tensor::from_bits(tensor.element(), shape.iter().rev().copied().collect(), || {
        let mut rest = next;
        next += 1;
        bits[shape.iter().fold(0, |index, extent| {
            let along = rest % extent;
            rest /= extent;
            index * extent + along
        })]
    })
}

/// The same values in another type, unless one does not fit.
pub fn convert(tensor: Tensor, wanted: ElementType) -> Result<Tensor> {
    let element = tensor.element();
    if element == wanted {
        return Ok(tensor);
    }
    let survives = |value: f64| {
        let stored = wanted.decode(wanted.encode(value));
        match wanted.is_float() {
            true => stored.is_finite() == value.is_finite(),
            // From 2^53 on, the conversion would round on the way.
            false => stored == value && value.abs() < (1_u64 << 53) as f64,
        }
    };
    if let Some((index, value)) = tensor.values().enumerate().find(|(_, value)| !survives(*value)) {
        return Err(Error::invalid(format!(
            "it holds {element}, and element {index}, {value}, does not fit {wanted}; save it as {wanted}"
        )));
    }
    let mut bits = tensor.values().map(|value| wanted.encode(value));
    Ok(Tensor::from_bits(wanted, tensor.shape().to_vec(), || bits.next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(dtype: &str, fortran: &str, data: &[u8], wanted: ElementType) -> Result<Vec<f64>> {
        let header =
            format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': (2, 3), }}\n");
        let bytes = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes.concat()).unwrap();
        let tensor = read(file.path(), wanted)?;
        assert_eq!((tensor.shape(), tensor.element()), (&[2, 3][..], wanted));
        Ok(tensor.values().collect())
    }

    #[test]
    fn byte_order_column_order_and_width_do_not_change_the_values() {
        let by_column = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].map(f64::to_be_bytes).concat();
        let values = read_back(">f8", "True", &by_column, ElementType::F32).unwrap();
        assert_eq!(values, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    }

    #[test]
    fn values_that_do_not_fit_and_short_files_are_refused() {
        let data = [1, 2, 300, 4, 5, 6].map(i64::to_le_bytes).concat();
        let message =
            |data, wanted| read_back("<i8", "False", data, wanted).unwrap_err().to_string();
        assert!(message(&data, ElementType::U8).contains("element 2, 300, does not fit u8"));
        assert!(message(&data[..40], ElementType::I64).contains("cut short"));
    }

    #[test]
    fn a_damaged_file_is_refused_or_gives_no_more_elements_than_it_has_bytes() {
        use rand::seq::IndexedRandom;
        use rand::{RngExt, SeedableRng};

        let header = b"{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }\n";
        let (deep, long) = ("[".repeat(3000), "-".repeat(3000));
        let pieces = [
            "",
            " ",
            "0",
            "1, ",
            "'",
            "(",
            ")",
            "-",
            "\\",
            "4294967296, 4294967296, ",
            "1e9",
            "é",
            &deep,
            &long,
        ];
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut accepted = 0;
        for _ in 0..1500 {
            let at = random.random_range(0..header.len());
            let piece = pieces.choose(&mut random).unwrap().as_bytes();
            let header = [&header[..at], piece, &header[at + random.random_range(0..2)..]].concat();
            let mut bytes =
                [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], &header, &[7; 12]]
                    .concat();
            if random.random_range(0..4) == 0 {
                bytes[random.random_range(6..10)] = random.random();
            }
            std::fs::write(&file, &bytes).unwrap();
            if let Ok(tensor) = read(file.path(), ElementType::F64) {
                assert!(tensor.values().len() <= bytes.len());
                accepted += 1;
            }
        }
        assert!(accepted > 20, "{accepted}");
    }
}
