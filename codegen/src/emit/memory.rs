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

impl Fetched {
    /// The element in the low bits of a word.
    pub fn alone(word: Operand) -> Self {
        Self {
            words: smallvec![word],
            nth: ZERO,
        }
    }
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
        let index = self.ahead(first, access);
        let address = self.address(port.slot, port.width, index);
        let zeros = vec![ZERO; port.width.div_ceil(4) as usize];
        self.or_else(condition, &zeros, |code| code.load(address).to_vec())
            .into()
    }

    /// The same element, in words that no compiler knows to be the same.
    pub fn refresh(&mut self, fetched: &mut Fetched) {
        for word in &mut fetched.words {
            *word = self.afresh(*word);
        }
    }

    /// The words that hold an element, and the bit at which it starts.
    fn locate(&mut self, dtype: DType, fetched: &Fetched) -> (Element, Operand) {
        let byte = self.mul(fetched.nth, dtype.bytes() as u32);
        let first = self.div(byte, 4);
        let mut candidates = fetched.words.chunks(words(dtype)).map(Element::from);
        let mut element = candidates.next().unwrap_or_default();
        for (nth, candidate) in (1..).zip(candidates) {
            let is_it = self.eq(first, nth * words(dtype) as u32);
            element = self.choose(is_it, &candidate, &element);
        }
        let within = self.rem(byte, 4);
        (element, self.mul(within, 8))
    }

    /// The word for [`Fetched::alone`], of an element that is no larger than one.
    pub fn isolate(&mut self, dtype: DType, fetched: &Fetched) -> Operand {
        let (element, shift) = self.locate(dtype, fetched);
        let shifted = self.shr(element[0], shift);
        match shift {
            // The rest of the word may lie outside the view, and hold anything.
            Operand::Var(_) if dtype.bytes() < 4 => self.and(shifted, 0xffff),
            _ => shifted,
        }
    }

    pub fn decode(&mut self, dtype: DType, fetched: &Fetched, may_be_infinite: bool) -> Element {
        let (element, shift) = self.locate(dtype, fetched);
        let word = element[0];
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
                let own = self.isolate(dtype, fetched);
                self.unpack(dtype, own, false, may_be_infinite)
            }
        }]
    }

    /// Stores `elements` from `index`: whole accesses, or one element that is less than an access.
    pub fn store(&mut self, port: Port, index: Operand, elements: &[Element]) {
        for (access, elements) in (0..).zip(elements.chunks(port.elements() as usize)) {
            let (place, words) = (
                self.ahead(index, access * port.elements()),
                self.encode(port.dtype, elements),
            );
            self.store_encoded(port, place, words, elements.len());
        }
    }

    /// Stores one access or one element, given each element [encoded](Code::encode) in a word of
    /// its own.
    pub fn store_apart(&mut self, port: Port, index: Operand, elements: &[Operand]) {
        let size = 8 * port.element_bytes();
        let join = |parts: &[Operand]| {
            (0..).zip(parts).fold(ZERO, |word, (nth, &part)| {
                let shifted = self.shl(part, nth * size);
                self.or(word, shifted)
            })
        };
        let words = elements.chunks((32 / size) as usize).map(join).collect();
        self.store_encoded(port, index, words, elements.len());
    }

    fn store_encoded(
        &mut self,
        port: Port,
        index: Operand,
        words: SmallVec<[Operand; 4]>,
        count: usize,
    ) {
        let place = self.div(index, port.elements());
        let address = self.address(port.slot, port.width, place);
        if count == port.elements() as usize {
            return self.push(Statement::Store(address, words));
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

    /// The words that hold `elements`, padded with zeros.
    pub fn encode(&mut self, dtype: DType, elements: &[Element]) -> SmallVec<[Operand; 4]> {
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
