//! Changes text a token or a line at a time, mostly for another of the same kind.

use crate::{EDGES, below};
use fastrand::Rng;

const FLOATS: [&str; 8] = [
    "0.0", "0.5", "-1.5", "65520.0", "1.0e-45", "3.5e38", "1.0e308", "1.0e999",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Whole,
    Float,
    /// A name before `(`.
    Function,
    /// Any other name, with the sigil or the dot before it.
    Name(Option<u8>),
    Operator,
    Other,
}

pub fn mutate(file: &[u8], other: &[u8], rng: &mut Rng) -> Vec<u8> {
    let donor = if rng.bool() { file } else { other };
    if rng.u8(..5) == 0 {
        let lines = |text| Vec::from_iter(<[u8]>::split_inclusive(text, |&byte| byte == b'\n'));
        return spliced(lines(file), &lines(donor), 1, rng);
    }
    let (own, donor) = (tokens(file), tokens(donor));
    let mut pieces: Vec<_> = own.iter().map(|&(_, text)| text).collect();
    let places = Vec::from_iter((0..own.len()).filter(|&at| own[at].0 != Kind::Other));
    let Some(at) = rng.choice(places).filter(|_| rng.u8(..5) > 0) else {
        return spliced(pieces, &Vec::from_iter(donor.iter().map(|it| it.1)), 8, rng);
    };
    let number = EDGES[below(EDGES.len(), rng)].to_string();
    let like = Vec::from_iter(donor.iter().filter(|(kind, _)| *kind == own[at].0));
    let new = match (own[at].0, rng.u8(..4)) {
        (Kind::Whole, 0..3) | (Kind::Name(None), 0) => number.as_bytes(),
        (Kind::Float, 0..3) => FLOATS[below(FLOATS.len(), rng)].as_bytes(),
        _ => rng.choice(like).map_or(&[][..], |&(_, text)| text),
    };
    // A size or a type that changes everywhere is more likely to verify.
    let everywhere = rng.u8(..4) == 0;
    for (place, piece) in pieces.iter_mut().enumerate() {
        if place == at || (everywhere && own[place] == own[at]) {
            *piece = new;
        }
    }
    pieces.concat()
}

/// `pieces`, with up to `most` of them replaced by up to as many of the `donor`'s.
fn spliced<'a>(
    mut pieces: Vec<&'a [u8]>,
    donor: &[&'a [u8]],
    most: usize,
    rng: &mut Rng,
) -> Vec<u8> {
    let [cut, taken] = [pieces.len(), donor.len()].map(|length| {
        let start = rng.usize(..=length);
        start..length.min(start + rng.usize(..=most))
    });
    pieces.splice(cut, donor[taken].iter().copied());
    pieces.concat()
}

fn tokens(mut text: &[u8]) -> Vec<(Kind, &[u8])> {
    let mut tokens = Vec::<(Kind, _)>::new();
    while let [first, rest @ ..] = text {
        let run = |holds: fn(&u8) -> bool| 1 + rest.iter().take_while(|byte| holds(byte)).count();
        let name = || run(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let (kind, length) = match first {
            // The `x` between the sizes of an MLIR tensor.
            b'x' if matches!(tokens.last(), Some((Kind::Whole, _))) => (Kind::Other, 1),
            b'?' => (Kind::Whole, 1),
            b'0'..=b'9' => match run(|byte| b"0123456789.e".contains(byte)) {
                length if text[..length].contains(&b'.') => (Kind::Float, length),
                length => (Kind::Whole, length),
            },
            b'%' | b'^' | b'#' | b'@' | b'.' => (Kind::Name(Some(*first)), name()),
            b'a'..=b'z' | b'A'..=b'Z' => match text.get(name()) {
                Some(b'(') => (Kind::Function, name()),
                _ => (Kind::Name(None), name()),
            },
            b'+' | b'-' | b'*' | b'/' | b'&' | b'|' => (Kind::Operator, run(|&byte| byte == b'*')),
            _ => (Kind::Other, 1),
        };
        tokens.push((kind, &text[..length]));
        text = &text[length..];
    }
    tokens
}
