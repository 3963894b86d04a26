//! The random bits behind [`Op::Uniform`](crate::Op::Uniform): Philox4x32-10, from Salmon, Moraes,
//! Dror and Shaw, "Parallel Random Numbers: As Easy as 1, 2, 3" (2011).
//!
//! A seed names a stream of 2^64 words. Word `i` is word `i % 4` of the block whose counter is
//! `i / 4` and whose key is the seed, so any part of a stream can be made without the rest.

use crate::{DType, Interval};

/// The words in a block.
pub const BLOCK: u32 = 4;

/// The rounds that make a block.
pub const ROUNDS: u32 = 10;

/// What a round multiplies words 0 and 2 by.
pub const MULTIPLIERS: [u32; 2] = [0xd251_1f53, 0xcd9e_8d57];

/// What each half of the key gains from one round to the next.
pub const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

/// Seeds whose streams begin with the least word and with the greatest, found by search.
pub const EXTREME_SEEDS: [i64; 2] = [1_836_991_927, 1_352_247_272];

/// The draw of type `dtype` at `position` in the stream of `seed`.
pub fn draw(seed: i64, position: u64, dtype: DType) -> f64 {
    uniform(word(seed, position), dtype)
}

/// The least and the greatest draw of a type.
pub fn range(dtype: DType) -> Interval {
    Interval::new(uniform(0, dtype), uniform(u32::MAX, dtype))
}

/// The middle of one of the equal parts of (0, 1), chosen by the word's top bits. There are as many
/// parts as leave every middle exact in `dtype`, so nothing rounds, to an end point or otherwise.
fn uniform(word: u32, dtype: DType) -> f64 {
    let part = (f64::from(word) / 2_f64.powi(32) / dtype.epsilon()).floor();
    (part + 0.5) * dtype.epsilon()
}

fn word(seed: i64, position: u64) -> u32 {
    let counter = position / u64::from(BLOCK);
    let block = block(
        [counter as u32, (counter >> 32) as u32, 0, 0],
        [seed as u32, (seed >> 32) as u32],
    );
    block[(position % u64::from(BLOCK)) as usize]
}

fn block(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
        let key = [0, 1].map(|half| key[half].wrapping_add(KEY_STEPS[half].wrapping_mul(round)));
        let (a_low, a_high) = a.carrying_mul(MULTIPLIERS[0], 0);
        let (c_low, c_high) = c.carrying_mul(MULTIPLIERS[1], 0);
        [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The three for Philox4x32-10 in `tests/kat_vectors` of the authors' Random123 library.
    #[test]
    fn blocks_match_the_published_vectors() {
        assert_eq!(
            block([0; 4], [0; 2]),
            [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
        );
        assert_eq!(
            block([u32::MAX; 4], [u32::MAX; 2]),
            [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]
        );
        let counter = [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344];
        assert_eq!(
            block(counter, [0xa4093822, 0x299f31d0]),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }

    #[test]
    fn a_stream_uses_all_of_its_seed_and_position() {
        let expected = block([0x9abcdef0, 0x12345678, 0, 0], [0x89abcdef, 0xf1234567])[3];
        let seed = 0xf123_4567_89ab_cdef_u64.cast_signed();
        assert_eq!(word(seed, 4 * 0x1234_5678_9abc_def0 + 3), expected);
    }

    #[test]
    fn the_extreme_seeds_give_the_extreme_words() {
        assert_eq!(EXTREME_SEEDS.map(|seed| word(seed, 0)), [0, u32::MAX]);
    }

    #[test]
    fn draws_are_exact_normal_and_inside_the_unit_interval() {
        for (dtype, digits) in [(DType::F32, 24), (DType::F16, 11), (DType::Bf16, 8)] {
            let least = 0.5_f64.powi(digits);
            assert_eq!(range(dtype), Interval::new(least, 1.0 - least));
            assert!(least >= dtype.min_normal());
            let edges = (0..32).flat_map(|bit| [1 << bit, (1 << bit) - 1]);
            for word in edges.flat_map(|word: u32| [word, !word]) {
                let value = uniform(word, dtype);
                assert_eq!(dtype.round(value), value);
                assert_eq!(value + uniform(!word, dtype), 1.0);
            }
        }
    }
}
