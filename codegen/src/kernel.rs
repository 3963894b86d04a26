//! The kernel IR: what one thread does, in a form that a writer only has to print.
//!
//! There are three types, and memory holds only words. Everything else is spelled out in those
//! terms before a writer sees it:
//!
//! - `i32` is a word and `i64` a pair of words, with signed operations built from unsigned ones.
//! - A 16-bit float is an `F32` between an unpacking and a packing; `bf16` mostly by bit operations.
//! - `IsInf` and `Binade` are bit operations. A fence is an exclusive or with a parameter that is
//!   zero at every launch.
//! - Where the target defines no infinity, a value that may be infinite stays a word while it is
//!   loaded, selected, converted and stored, and a maximum starts from the lowest finite value.
//! - A reduction is a fixed tree of [`Expr::Float`], shuffles and shared memory.
//!
//! Barriers and shuffles appear only where every thread of the group arrives, under conditions and
//! counts that depend on nothing but parameters, constants and the group's position. No thread
//! without an element does float arithmetic on made-up data or touches memory outside a view.

use crate::manifest::Access;
use actlow_ir::{DType, Func, NodeId};
use smallvec::{SmallVec, smallvec};
use std::ops::Index;

/// The most neighbouring threads that exchange values by [`Expr::Shuffle`].
pub const LANES: u32 = 32;

/// One entry point. All names are legal and distinct in every language, and none is `v` followed
/// by digits or starts with `actlow_`, which are left to the writers.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// The entry point's name.
    pub name: String,
    /// The schedule in one line of ASCII, safe in a `//` comment.
    pub summary: String,
    /// The threads in a group, all along x.
    pub threads: u32,
    /// The groups in a cluster, neighbours along x. It is 1 except on PTX from `sm_90`.
    pub cluster: u32,
    /// The words of memory that a group shares. They start undefined.
    pub shared_words: u32,
    /// The registers that a thread should need, where the schedule counts on a low figure.
    pub registers: Option<u32>,
    /// The bind group of its buffers, on WGSL.
    pub bind_group: u32,
    /// The number of its first buffer, on MSL and WGSL.
    pub first_binding: u32,
    /// The buffers, in binding order.
    pub buffers: Vec<Buffer>,
    /// The names of the `u32` parameters, in order. There is at least one.
    pub params: Vec<String>,
    /// Every variable, indexed by [`Var`].
    pub variables: Vec<Variable>,
    /// What each thread does.
    pub body: Vec<Statement>,
}

impl Index<Var> for Kernel {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.variables[var.index()]
    }
}

/// Device memory whose first byte is aligned to 16. Two buffers may be the same memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Its name in the text.
    pub name: String,
    /// Whether the kernel writes it.
    pub access: Access,
    /// The bytes in its widest access. On WGSL every access has this width, which is 4, 8 or 16.
    pub width: u32,
    /// Whether it takes a [`Statement::StoreBits`] or a [`Statement::Atomic`], so that its words
    /// must be declared atomic.
    pub atomic: bool,
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// A truth value.
    Bool,
    /// A word.
    U32,
    /// A single-precision float.
    F32,
}

/// A position in [`Kernel::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

impl Var {
    /// The position, for indexing side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A variable. One statement declares it, and it lives to the end of that statement's block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its type.
    pub ty: Scalar,
    /// Whether a [`Statement::Set`] changes it.
    pub mutable: bool,
    /// The node of the program that it helps to compute, to which a fault here belongs.
    pub node: Option<NodeId>,
}

/// A variable or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A variable's present value.
    Var(Var),
    /// A truth value.
    Bool(bool),
    /// A word.
    U32(u32),
    /// The bits of a float, which is finite unless the target defines infinities.
    F32(u32),
}

impl Operand {
    pub(crate) fn var(self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(var),
            _ => None,
        }
    }

    pub(crate) fn scalar(self, variables: &[Variable]) -> Scalar {
        match self {
            Self::Var(var) => variables[var.index()].ty,
            Self::Bool(_) => Scalar::Bool,
            Self::U32(_) => Scalar::U32,
            Self::F32(_) => Scalar::F32,
        }
    }
}

/// One operation. Arithmetic never has only constants for operands, so no compiler can reject it
/// as a constant expression that overflows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// The operand itself.
    Copy(Operand),
    /// The parameter at this position.
    Param(usize),
    /// The thread's position in its group.
    Thread,
    /// The group's position along axis 0 (x) or 1 (y) of the grid.
    Group(usize),
    /// A built-in of the target on `F32` operands. A comparison gives a `Bool`; `Ne` alone holds
    /// for NaN. Never `And`, `Or`, `Not`, `Select`, `IsInf`, `Binade`, `Keep` or `Fence`.
    Float(Func, SmallVec<[Operand; 3]>),
    /// An operation on two words.
    Word(WordOp, Operand, Operand),
    /// Whether both truth values hold.
    And(Operand, Operand),
    /// Whether either truth value holds.
    Or(Operand, Operand),
    /// The opposite truth value.
    Not(Operand),
    /// The second operand if the first holds, else the third. They are both words or both floats.
    Select(Operand, Operand, Operand),
    /// A float's bits as a word.
    ToBits(Operand),
    /// The float with a word's bits.
    FromBits(Operand),
    /// The float nearest to an unsigned word.
    ToFloat(Operand),
    /// A float rounded toward zero, as the bits of an `i32`. One that does not fit is a fault.
    ToInt(Operand),
    /// The `f16` in one half of a word, as an `F32`.
    Unpack {
        /// The word.
        word: Operand,
        /// Whether to take bits 16 to 31.
        high: bool,
    },
    /// Two floats rounded to nearest and packed in a word, the first in the low half. The type is
    /// `F16` or, only on PTX from `sm_80`, `Bf16`.
    Pack(DType, Operand, Operand),
    /// A word or a float as the thread `Thread ^ mask` holds it, for a mask below [`LANES`]. On
    /// WGSL it needs subgroups.
    Shuffle(Operand, u32),
    /// The shared word at this index.
    Shared(Operand),
    /// A shared word of a group in the same cluster.
    Remote {
        /// The group's position in the cluster, `Group(0) % cluster`.
        rank: Operand,
        /// The word's index.
        index: Operand,
    },
}

impl Expr {
    /// The operands, in the order of the variant's fields.
    pub(crate) fn operands(&self) -> SmallVec<[Operand; 4]> {
        self.clone()
            .operands_mut()
            .into_iter()
            .map(|operand| *operand)
            .collect()
    }

    pub(crate) fn operands_mut(&mut self) -> SmallVec<[&mut Operand; 4]> {
        use Expr::*;
        match self {
            Param(_) | Thread | Group(_) => smallvec![],
            Copy(a) | Not(a) | ToBits(a) | FromBits(a) | ToFloat(a) | ToInt(a) => smallvec![a],
            Unpack { word: a, .. } | Shuffle(a, _) | Shared(a) => smallvec![a],
            Word(_, a, b) | And(a, b) | Or(a, b) | Pack(_, a, b) => smallvec![a, b],
            Remote { rank, index } => smallvec![rank, index],
            Select(a, b, c) => smallvec![a, b, c],
            Float(_, operands) => operands.iter_mut().collect(),
        }
    }
}

/// An operation on unsigned words, which wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WordOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// The low word of `a * b`.
    Mul,
    /// The high word of `a * b`.
    MulHigh,
    /// `a / b`, where `b` is never zero.
    Div,
    /// `a % b`, where `b` is never zero.
    Rem,
    /// The smaller operand.
    Min,
    /// `a & b`
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
    /// `a << b`, where `b` is below 32.
    Shl,
    /// `a >> b`, filling with zeros, where `b` is below 32.
    Shr,
    /// `a < b`, a `Bool`.
    Lt,
    /// `a == b`, a `Bool`.
    Eq,
}

impl WordOp {
    /// Whether the result is a `Bool`.
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::Lt | Self::Eq)
    }

    /// The result, with truth values as 0 and 1; `None` where it is undefined.
    #[inline]
    pub fn eval(self, a: u32, b: u32) -> Option<u32> {
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => a.carrying_mul(b, 0).1,
            Self::Div => a.checked_div(b)?,
            Self::Rem => a.checked_rem(b)?,
            Self::Min => a.min(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.checked_shl(b)?,
            Self::Shr => a.checked_shr(b)?,
            Self::Lt => (a < b).into(),
            Self::Eq => (a == b).into(),
        })
    }
}

/// The `width` bytes that start at byte `(index + ahead) * width` of a buffer. The sum is below
/// 2^32, and the product need not be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The position in [`Kernel::buffers`].
    pub buffer: usize,
    /// 1, 2, 4, 8 or 16.
    pub width: u32,
    /// A word.
    pub index: Operand,
    /// A constant that PTX adds for free, so that a thread's accesses share one pointer.
    pub ahead: u32,
}

/// How a [`Statement::Atomic`] changes its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    /// To the smaller of it and another word, whatever the order of the threads.
    Min,
    /// To the sum of the float that it holds and another float. The rounding depends on the order of
    /// the threads, so only kernels that are meant to drift use it. It gives no previous value.
    AddFloat,
}

/// The threads that meet at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One group.
    Group,
    /// Every group of a cluster.
    Cluster,
}

/// One step of a thread.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Declares a variable.
    Let(Var, Expr),
    /// Changes a mutable variable.
    Set(Var, Operand),
    /// Declares a word for every four bytes read, lowest first. One or two bytes are zero-extended.
    Load(SmallVec<[Var; 4]>, Address),
    /// Writes a word for every four bytes, or the low one or two bytes of a single word.
    Store(Address, SmallVec<[Operand; 4]>),
    /// Replaces some bits of a word while other threads may replace the rest: an atomic and with
    /// `!mask`, then an atomic or with `bits`. Only on WGSL, which cannot store less than a word.
    StoreBits {
        /// A place 4 bytes wide.
        address: Address,
        /// The bits to replace.
        mask: Operand,
        /// Their new values, zero outside the mask.
        bits: Operand,
    },
    /// Changes a word that other threads may be changing too. It orders no other access.
    Atomic {
        /// The change.
        op: AtomicOp,
        /// A place 4 bytes wide, in a buffer that the kernel accesses in no other way.
        address: Address,
        /// The second operand.
        value: Operand,
        /// Declares the word as it was before.
        previous: Option<Var>,
    },
    /// Writes a shared word.
    Share {
        /// The word's index.
        index: Operand,
        /// A word.
        value: Operand,
    },
    /// Waits for the other threads, and orders shared memory among them.
    Barrier(Scope),
    /// Runs a block if a truth value holds.
    If(Operand, Vec<Statement>),
    /// Runs a block for each value of a counter from 0 up to, but not including, `count`.
    For {
        /// A word that the loop declares.
        counter: Var,
        /// A word that the block does not change. It may differ between threads.
        count: Operand,
        /// The block.
        body: Vec<Statement>,
    },
}

impl Statement {
    /// The device memory that it reads or writes.
    pub(crate) fn address(&self) -> Option<Address> {
        match *self {
            Self::Load(_, address)
            | Self::Store(address, _)
            | Self::StoreBits { address, .. }
            | Self::Atomic { address, .. } => Some(address),
            _ => None,
        }
    }
}
