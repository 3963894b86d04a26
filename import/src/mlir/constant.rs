//! Reads the numbers of an attribute, from the one form in which MLIR prints it.

use super::tree::{ValueType, bits};
use actlow_ir::{DType, Tensor};
use half::{bf16, f16};
use rustc_hash::FxHashMap;

const MALFORMED: &str = "holds a kind of constant that is not read";

/// The elements of a constant of type `ty`, as a scalar if they are all alike. `f64` stays so.
pub(super) fn parse(
    attribute: &str,
    ty: &ValueType,
    resources: &FxHashMap<&str, &str>,
) -> Result<Tensor, &'static str> {
    let dtype = match &*ty.element {
        "f64" => DType::F64,
        _ => ty.dtype().ok_or(MALFORMED)?,
    };
    let value = attribute.rsplit_once(" : ").map_or(attribute, |it| it.0);
    let inside = |prefix| value.strip_prefix(prefix)?.strip_suffix('>');
    let sizes = ty.sizes().iter().map(|size| size.unwrap_or(0) as usize);
    let shape: Vec<_> = sizes.collect();
    let stored = |bytes: &[u8]| stored(bytes, &ty.element, dtype, &shape);
    let tensor = match (inside("dense_resource<"), inside("dense<").unwrap_or(value)) {
        (Some(name), _) => {
            let blob = resources.get(name.trim_matches('"'));
            let blob = blob.ok_or("names a resource that is not in the file")?;
            // A blob starts with its alignment.
            hexadecimal(blob).and_then(|bytes| stored(bytes.get(4..)?))
        }
        (None, blob) if blob.starts_with('"') => hexadecimal(blob).and_then(|bytes| stored(&bytes)),
        (None, list) => numbers(list, &ty.element).and_then(|values| {
            let shape = if values.len() == 1 { &[][..] } else { &shape };
            Tensor::from_values(dtype, shape, values).ok()
        }),
    };
    let tensor = tensor.ok_or(MALFORMED)?;
    let mut elements = tensor.bytes().chunks(dtype.bytes());
    match elements.next() {
        Some(first) if elements.all(|other| other == first) => {
            Tensor::from_bytes(dtype, &[], first.into()).map_err(|_| MALFORMED)
        }
        _ => Ok(tensor),
    }
}

/// The numbers in a list, however it is bracketed.
pub(super) fn numbers(list: &str, element: &str) -> Option<Vec<f64>> {
    let number = |word: &str| match (word, word.strip_prefix("0x")) {
        (_, Some(digits)) => from_bits(u64::from_str_radix(digits, 16).ok()?, element),
        ("true", _) => Some(1.0),
        ("false", _) => Some(0.0),
        _ => word.parse().map_or_else(|_| word.parse().ok(), exactly),
    };
    let words = list.split(['[', ']', ',', ' ']);
    words.filter(|word| !word.is_empty()).map(number).collect()
}

/// The elements as they lie in memory.
fn stored(bytes: &[u8], element: &str, dtype: DType, shape: &[usize]) -> Option<Tensor> {
    let count = (shape.iter()).try_fold(1_usize, |count, &size| count.checked_mul(size))?;
    if dtype == DType::Bool && bytes.len() == count.div_ceil(8) {
        let bit = |index: usize| f64::from(bytes[index / 8] >> (index % 8) & 1);
        return Tensor::from_values(dtype, shape, (0..count).map(bit)).ok();
    }
    if dtype.is_float() {
        return Tensor::from_bytes(dtype, shape, bytes.into()).ok();
    }
    let word = |bytes: &[u8]| {
        let word = (bytes.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte));
        from_bits(word, element)
    };
    let values = bytes.chunks(bits(element).div_ceil(8)).map(word);
    Tensor::from_values(dtype, shape, values.collect::<Option<Vec<_>>>()?).ok()
}

fn from_bits(word: u64, element: &str) -> Option<f64> {
    Some(match element {
        "f16" => f16::from_bits(word as u16).into(),
        "bf16" => bf16::from_bits(word as u16).into(),
        "f32" => f32::from_bits(word as u32).into(),
        "f64" => f64::from_bits(word),
        "ui8" | "ui16" | "i1" => word as f64,
        _ => {
            let unused = 64_usize.checked_sub(bits(element)).filter(|&it| it < 64)?;
            exactly((word << unused) as i64 >> unused)?
        }
    })
}

/// An integer as an `f64` that converts back to it.
fn exactly(whole: i64) -> Option<f64> {
    Some(whole as f64).filter(|&held| held as i64 == whole)
}

/// The bytes of `"0x..."`.
fn hexadecimal(string: &str) -> Option<Vec<u8>> {
    let digits = string.trim_matches('"').strip_prefix("0x")?.as_bytes();
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
    digits.as_chunks().0.iter().map(byte).collect()
}
