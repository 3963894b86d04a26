//! A seeded run of damaged files through each reader.

use super::{Array, Element, Source, npy, npz, safetensors};
use crate::DType;
use std::io::{self, Cursor};

type Open = fn(Cursor<Vec<u8>>) -> io::Result<Box<dyn Source>>;

/// What a header is made of, and sizes at the edges.
const WORDS: &str =
    "0|1|-1|4294967296|18446744073709551615|1e9|,|(|)|[|]|{|}|'|\"|True|>|b1|u8|O|BF16";

fn arrays() -> [Array; 3] {
    let array = |element: Element, shape: &[usize]| Array {
        element,
        shape: shape.to_vec(),
        bytes: Vec::from_iter((1..).take(element.bytes() * shape.iter().product::<usize>())),
    };
    [
        array(Element::Plain(DType::F32), &[2, 3]),
        array(Element::Unsigned(64), &[]),
        array(Element::Signed(8), &[0, 4]),
    ]
}

fn damage(file: &mut Vec<u8>, rng: &mut fastrand::Rng) {
    let at = rng.usize(..file.len());
    let word = rng
        .choice(Vec::from_iter(WORDS.split('|')))
        .unwrap()
        .bytes();
    match rng.u8(..4) {
        0 => file[at] = rng.u8(..),
        1 => file.truncate(at + 1),
        2 => drop(file.splice(at..=at, word)),
        _ => file[at..]
            .iter_mut()
            .zip(word)
            .for_each(|(old, new)| *old = new),
    }
}

#[test]
fn what_is_written_reads_back_and_no_damage_to_it_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    for array in arrays() {
        let named = [("x", array.clone())];
        let files: [(_, Open); 3] = [
            (npy::encode(&array), |file| npy::open(file, "x")),
            (npz::encode(&named), npz::open),
            (safetensors::encode(&named), safetensors::open),
        ];
        for (file, open) in files {
            let (file, read) = (file.unwrap(), |file| open(Cursor::new(file))?.array("x"));
            assert_eq!(read(file.clone()).unwrap().as_ref(), Some(&array));
            let mut refused = 0;
            for _ in 0..1000 {
                let mut damaged = file.clone();
                (0..rng.u8(1..4)).for_each(|_| damage(&mut damaged, &mut rng));
                let declared = Element::from(rng.choice(DType::DECLARABLE).unwrap());
                match read(damaged) {
                    Ok(Some(array)) => drop(array.into_input("x", declared)),
                    _ => refused += 1,
                }
            }
            assert!((500..1000).contains(&refused), "{refused}");
        }
    }
}
