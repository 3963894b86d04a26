//! Moves elements of any type between buffers and registers.

use super::code::{Code, ZERO};
use super::element::{Element, words};
use crate::kernel::{Operand, Statement};
use crate::manifest::Slot;
use actlow_ir::DType;
use smallvec::{SmallVec, smallvec};

/// A buffer of elements, and the bytes in each access to it.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub slot: Slot,
    pub dtype: DType,
    pub width: u32,
}

impl Port {
    fn element_bytes(self) -> u32 {
        self.dtype.bytes() as u32
    }

    /// The elements in one access.
    pub fn elements(self) -> u32 {
        self.width / self.element_bytes()
    }
}

/// An element that has been loaded and not yet looked at, so that nothing waits for it.
#[derive(Clone)]
pub(crate) struct Fetched {
    words: SmallVec<[Operand; 4]>,
    /// Its position among the elements in `words`.
    nth: Operand,
}

impl Code<'_> {
    /// Loads from a buffer of plain words.
    pub fn load_word(&mut self, slot: Slot, index: Operand) -> Operand {
        let address = self.address(slot, 4, index);
        self.load(address)[0]
    }

    /// Stores a word, or a float's bits, in a buffer of plain words.
    pub fn store_word(&mut self, slot: Slot, index: Operand, value: Operand) {
        let (address, word) = (self.address(slot, 4, index), self.bits(value));
        self.push(Statement::Store(address, smallvec![word]));
    }

    /// Loads the access that holds element `index`. Under a false `condition` it gives zeros.
    pub fn fetch_one(&mut self, port: Port, index: Operand, condition: Operand) -> Fetched {
        Fetched {
            words: self.fetch_words(port, index, 0, condition),
            nth: self.rem(index, port.elements()),
        }
    }

    /// Loads `count` elements from `index`. Both are multiples of the elements in an access.
    pub fn fetch_many(
        &mut self,
        port: Port,
        index: Operand,
        count: u32,
        condition: Operand,
    ) -> Vec<Fetched> {
        let mut fetched = Vec::new();
        for access in 0..count / port.elements() {
            let words = self.fetch_words(port, index, access, condition);
            fetched.extend((0..port.elements()).map(|nth| Fetched {
                words: words.clone(),
                nth: nth.into(),
            }));
        }
        fetched
    }

    fn fetch_words(
        &mut self,
        port: Port,
        index: Operand,
        access: u32,
        condition: Operand,
    ) -> SmallVec<[Operand; 4]> {
        let first = self.div(index, port.elements());
        let index = self.add(first, access);
        let address = self.address(port.slot, port.width, index);
        let zeros = vec![ZERO; port.width.div_ceil(4) as usize];
        self.or_else(condition, &zeros, |code| code.load(address).to_vec())
            .into()
    }

    pub fn decode(&mut self, dtype: DType, fetched: &Fetched, may_be_infinite: bool) -> Element {
        let byte = self.mul(fetched.nth, dtype.bytes() as u32);
        let first = self.div(byte, 4);
        let mut candidates = fetched.words.chunks(words(dtype)).map(Element::from);
        let mut element = candidates.next().unwrap_or_default();
        for (nth, candidate) in (1..).zip(candidates) {
            let is_it = self.eq(first, nth * words(dtype) as u32);
            element = self.choose(is_it, &candidate, &element);
        }
        let (word, within) = (element[0], self.rem(byte, 4));
        let shift = self.mul(within, 8);
        smallvec![match (dtype, shift) {
            (DType::I32 | DType::I64, _) => return element,
            (DType::F32, _) => self.float_from_word(word, may_be_infinite),
            (DType::Bool, _) => {
                let mask = self.shl(0xff, shift);
                let own = self.and(word, mask);
                self.lt(0, own)
            }
            (_, Operand::U32(shift)) => self.unpack(dtype, word, shift != 0, may_be_infinite),
            _ => {
                // The other half may lie outside the view, and hold anything.
                let shifted = self.shr(word, shift);
                let own = self.and(shifted, 0xffff);
                self.unpack(dtype, own, false, may_be_infinite)
            }
        }]
    }

    /// Stores `elements` from `index`: whole accesses, or one element that is less than an access.
    pub fn store(&mut self, port: Port, index: Operand, elements: &[Element]) {
        let first = self.div(index, port.elements());
        for (access, elements) in (0..).zip(elements.chunks(port.elements() as usize)) {
            let words = self.encode(port.dtype, elements);
            let place = self.add(first, access);
            let address = self.address(port.slot, port.width, place);
            if elements.len() == port.elements() as usize {
                self.push(Statement::Store(address, words));
                continue;
            }
            let (nth, size) = (self.rem(index, port.elements()), 8 * port.element_bytes());
            let shift = self.mul(nth, size);
            let (mask, bits) = (self.shl((1 << size) - 1, shift), self.shl(words[0], shift));
            self.push(Statement::StoreBits {
                address,
                mask,
                bits,
            });
        }
    }

    /// The words that hold `elements`, padded with zeros.
    fn encode(&mut self, dtype: DType, elements: &[Element]) -> SmallVec<[Operand; 4]> {
        match dtype {
            DType::F16 | DType::Bf16 => (elements.chunks(2))
                .map(|pair| {
                    let high = pair.get(1).map_or(Operand::F32(0), |element| element[0]);
                    self.pack(dtype, [pair[0][0], high])
                })
                .collect(),
            DType::Bool => (elements.chunks(4))
                .map(|bytes| {
                    (0..).zip(bytes).fold(ZERO, |word, (nth, truth)| {
                        let byte = self.select(truth[0], 1 << (8 * nth), 0);
                        self.or(word, byte)
                    })
                })
                .collect(),
            _ => elements.iter().flatten().map(|&x| self.bits(x)).collect(),
        }
    }
}
