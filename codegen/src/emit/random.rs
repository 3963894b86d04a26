//! Philox in words, as [`actlow_ir::philox`] defines it.

use super::code::{Code, ZERO};
use super::element::Element;
use crate::kernel::{Expr, Operand};
use actlow_ir::philox::{BLOCK, KEY_STEPS, MULTIPLIERS, ROUNDS};
use actlow_ir::{DType, Func};
use smallvec::smallvec;

/// The words of one seed, from an offset on. Both are `i64`.
pub(crate) struct Stream {
    pub seed: Element,
    pub offset: Element,
}

impl Code<'_> {
    /// The `count` words of `stream` from position `first`, which `is_aligned` if it is known to be
    /// a multiple of the block. Words that share a block share its cost.
    pub fn random_words(
        &mut self,
        stream: &Stream,
        first: Operand,
        count: u32,
        is_aligned: bool,
    ) -> Vec<Operand> {
        let start = self.add(stream.offset[0], if is_aligned { ZERO } else { first });
        let skipped = self.rem(start, BLOCK);
        let mut words = Vec::new();
        for ahead in (0..count).step_by(BLOCK as usize) {
            let position = self.add(first, ahead);
            words.extend(self.philox(stream, position));
        }
        if count == 1 {
            return self.skip(words, skipped, count);
        }
        if skipped == ZERO {
            return words[..count as usize].to_vec();
        }
        // Only an offset inside a block pays for the block that the last words then fall in.
        let straddles = self.lt(0, skipped);
        self.or_else(straddles, &words[..count as usize], |code| {
            let [first, skipped] = [first, skipped].map(|word| code.pinned(word));
            let position = code.add(first, words.len() as u32);
            let next = code.philox(stream, position);
            code.skip([&words[..], &next].concat(), skipped, count)
        })
    }

    /// The draw that a random word stands for. Its top bits become the fraction of a float in
    /// [1, 2), and the subtraction that moves that into (0, 1) is exact.
    pub fn uniform(&mut self, dtype: DType, word: Operand) -> Operand {
        let fraction_bits = (dtype.epsilon().recip() as u32).ilog2();
        let top = self.shr(word, u32::BITS - fraction_bits);
        let fraction = self.shl(top, f32::MANTISSA_DIGITS - 1 - fraction_bits);
        let above_one = self.or(fraction, 1_f32.to_bits());
        let shift = self.float_constant(1.0 - dtype.epsilon() / 2.0);
        let draw = self.float_map(Func::Sub, DType::F32, &[above_one, shift]);
        self.fence(draw)
    }

    /// The block that holds the word at `position`.
    fn philox(&mut self, stream: &Stream, position: Operand) -> [Operand; 4] {
        let terms = [stream.offset.clone(), smallvec![position, ZERO]];
        let place = self.integer_map(Func::Add, &terms);
        let [low, high] = [0, 1].map(|half| self.div(place[half], BLOCK));
        let carried = self.shl(place[1], u32::BITS - BLOCK.ilog2());
        let counter = [self.or(low, carried), high, ZERO, ZERO];
        (0..ROUNDS).fold(counter, |[a, b, c, d], round| {
            let mut mix = |factor, multiplier: u32, other, half: usize| {
                let key = self.add(stream.seed[half], KEY_STEPS[half].wrapping_mul(round));
                let (high, keyed) = (self.mul_high(factor, multiplier), self.xor(other, key));
                (self.xor(high, keyed), self.mul(factor, multiplier))
            };
            let (first, second) = (mix(c, MULTIPLIERS[1], b, 0), mix(a, MULTIPLIERS[0], d, 1));
            [first.0, first.1, second.0, second.1]
        })
    }

    /// The `count` of `words` that follow the first `skipped`, which is less than a block.
    fn skip(&mut self, mut words: Vec<Operand>, skipped: Operand, count: u32) -> Vec<Operand> {
        for step in [2, 1] {
            let bit = self.and(skipped, step);
            let stays = self.eq(bit, 0);
            let pairs = words.iter().zip(&words[step as usize..]);
            let moved = pairs.map(|(&own, &later)| self.select(stays, own, later));
            words = moved.collect();
        }
        words.truncate(count as usize);
        words
    }

    /// `word`, such that what is computed from it stays in the current block.
    fn pinned(&mut self, word: Operand) -> Operand {
        match word {
            Operand::Var(_) => self.eval(Expr::Copy(word)),
            _ => word,
        }
    }
}
