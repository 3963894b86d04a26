//! Changes one field of a protobuf message, at any depth, and keeps the lengths around it right.

use crate::{EDGES, below};
use fastrand::Rng;
use prost::encoding::{self, DecodeContext, WireType};

#[derive(Clone)]
struct Field {
    tag: u32,
    wire: WireType,
    /// What follows the key, and the length if there is one.
    contents: Vec<u8>,
}

pub fn mutate(file: &[u8], other: &[u8], rng: &mut Rng) -> Vec<u8> {
    let donor = if rng.bool() { file } else { other };
    let Some(mut own) = fields(file) else {
        return other.to_vec();
    };
    change(&mut own, &fields(donor).unwrap_or_default(), rng);
    encoded(&own)
}

/// The `donor` lies at the same place in its own file, so its fields suit this message.
fn change(own: &mut Vec<Field>, donor: &[Field], rng: &mut Rng) {
    let at = pick(own, rng);
    let like = donor.iter().filter(|field| field.tag == own[at].tag);
    let like = rng.choice(Vec::from_iter(like)).cloned();
    let field = &mut own[at];
    let inner = fields(&field.contents).filter(|_| field.wire == WireType::LengthDelimited);
    match (rng.u8(..16), inner, like) {
        (0, ..) => drop(own.remove(at)),
        (1, ..) => own.extend(rng.choice(donor).cloned()),
        (2.., Some(mut inner), like) if rng.u8(..8) > 0 => {
            let donor = like.and_then(|like| fields(&like.contents));
            change(&mut inner, &donor.unwrap_or_default(), rng);
            field.contents = encoded(&inner);
        }
        (_, _, Some(like))
            if like.contents.is_ascii() && like.contents.len() < 40 && rng.bool() =>
        {
            *field = like;
        }
        (_, Some(_), Some(like)) => *field = like,
        _ => scramble(field, rng),
    }
}

/// Long fields come up more often, so that each leaf of the tree has its chance.
fn pick(fields: &[Field], rng: &mut Rng) -> usize {
    let weight = |field: &Field| field.contents.len() + 4;
    let (mut passed, chosen) = (0, below(fields.iter().map(weight).sum(), rng));
    let reaches = |field| {
        passed += weight(field);
        passed > chosen
    };
    fields.iter().position(reaches).unwrap_or(0)
}

fn scramble(field: &mut Field, rng: &mut Rng) {
    let whole = match rng.bool() {
        true => EDGES[below(EDGES.len(), rng)],
        false => rng.i64(-4..24),
    };
    let real = [
        whole as f32,
        0.5,
        1e-45,
        f32::MAX,
        f32::NEG_INFINITY,
        f32::NAN,
    ][below(6, rng)];
    let contents = &mut field.contents;
    if field.wire == WireType::Varint {
        contents.clear();
        return encoding::encode_varint(whole as u64, contents);
    }
    let word = match contents.len() {
        length if length % 8 == 0 && rng.u8(..4) > 0 => whole.to_le_bytes().to_vec(),
        length if length % 4 == 0 => real.to_le_bytes().to_vec(),
        _ => vec![rng.alphabetic() as u8],
    };
    let at = below(contents.len() / word.len(), rng);
    if let Some(old) = contents.chunks_exact_mut(word.len()).nth(at) {
        old.copy_from_slice(&word);
    }
}

/// The fields of `bytes`, if they read as a message that has some.
fn fields(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while fields.is_empty() || !bytes.is_empty() {
        let (tag, wire) = encoding::decode_key(&mut bytes).ok()?;
        let whole = bytes;
        encoding::skip_field(wire, tag, &mut bytes, DecodeContext::default()).ok()?;
        let mut contents = &whole[..whole.len() - bytes.len()];
        if wire == WireType::LengthDelimited {
            encoding::decode_varint(&mut contents).ok()?;
        }
        let contents = contents.to_vec();
        fields.push(Field {
            tag,
            wire,
            contents,
        });
    }
    Some(fields)
}

fn encoded(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        encoding::encode_key(field.tag, field.wire, &mut bytes);
        if field.wire == WireType::LengthDelimited {
            encoding::encode_varint(field.contents.len() as u64, &mut bytes);
        }
        bytes.extend(&field.contents);
    }
    bytes
}
