//! Collects a kernel's statements, sharing equal expressions.

use crate::kernel::{Address, Expr, Operand, Scalar, Scope, Statement, Var, Variable};
use crate::manifest::{Size, Slot};
use actlow_ir::{DType, NodeId, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) const TRUE: Operand = Operand::Bool(true);
pub(crate) const ZERO: Operand = Operand::U32(0);

/// A kernel body under construction.
///
/// A value made under [`Code::when`] may be used after it, under a condition that implies the
/// first. Finishing gives such a value a variable outside.
pub(crate) struct Code<'a> {
    pub target: &'a Target,
    /// The node that new variables belong to.
    pub node: Option<NodeId>,
    /// What becomes [`Kernel::registers`](crate::Kernel::registers).
    pub registers: Option<u32>,
    pub(super) variables: Vec<Variable>,
    pub(super) params: Vec<Size>,
    pub(super) slots: Vec<Slot>,
    pub(super) shared_words: u32,
    /// For each value rounded to a 16-bit type, the value before, which a store packs directly.
    pub(super) unrounded: FxHashMap<(Operand, DType), Operand>,
    /// What each fence gave.
    pub(super) fenced: FxHashSet<Operand>,
    /// The word and the constant of each sum that [`Code::ahead`] made.
    pub(super) displaced: FxHashMap<Operand, (Operand, u32)>,
    /// The block that declares each variable.
    declared_in: Vec<usize>,
    /// The operand of each bit cast.
    recast: FxHashMap<Operand, Operand>,
    open: Vec<Block>,
    blocks: usize,
}

#[derive(Default)]
struct Block {
    id: usize,
    /// The condition under which it runs, unless it is a loop or the whole kernel.
    condition: Option<Operand>,
    statements: Vec<Statement>,
    known: FxHashMap<Expr, Operand>,
}

/// A mutable variable.
#[derive(Clone, Copy)]
pub(crate) struct Cell(Var);

impl<'a> Code<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self {
            target,
            node: None,
            registers: None,
            variables: Vec::new(),
            params: Vec::new(),
            slots: Vec::new(),
            shared_words: 0,
            unrounded: FxHashMap::default(),
            fenced: FxHashSet::default(),
            displaced: FxHashMap::default(),
            declared_in: Vec::new(),
            recast: FxHashMap::default(),
            open: vec![Block::default()],
            blocks: 1,
        }
    }

    pub fn type_of(&self, operand: Operand) -> Scalar {
        operand.scalar(&self.variables)
    }

    /// A size, as a constant if it is fixed and else as a parameter.
    pub fn size(&mut self, size: impl Into<Size>) -> Operand {
        let size = size.into();
        match size.as_fixed().map(u32::try_from) {
            Some(Ok(fixed)) => fixed.into(),
            _ => self.param(size),
        }
    }

    /// A size to divide by. Where it is 0 there are no elements, and any quotient will do.
    pub fn divisor(&mut self, size: impl Into<Size>) -> Operand {
        self.size(size.into().max(1))
    }

    /// `word`, in a way that no compiler can see through.
    pub fn opaque(&mut self, word: Operand) -> Operand {
        let zero = self.param(Size::Fixed(0));
        self.xor(word, zero)
    }

    /// `word` once more, so that no compiler reuses what it has computed from it. Two exclusive
    /// ors would cancel.
    pub fn afresh(&mut self, word: Operand) -> Operand {
        let zero = self.param(Size::Fixed(0));
        self.add(word, zero)
    }

    fn param(&mut self, size: Size) -> Operand {
        let index = intern(&mut self.params, size);
        self.eval(Expr::Param(index))
    }

    /// A float's bits, or a word as it is.
    pub fn bits(&mut self, x: Operand) -> Operand {
        match x {
            Operand::F32(bits) => bits.into(),
            _ if self.type_of(x) == Scalar::U32 => x,
            _ => self.bit_cast(x, Expr::ToBits),
        }
    }

    /// The float with a word's bits, or a float as it is.
    pub fn float(&mut self, x: Operand) -> Operand {
        match x {
            Operand::U32(bits)
                if f32::from_bits(bits).is_finite() || self.target.defines_non_finite =>
            {
                Operand::F32(bits)
            }
            _ if self.type_of(x) == Scalar::F32 => x,
            _ => self.bit_cast(x, Expr::FromBits),
        }
    }

    fn bit_cast(&mut self, x: Operand, cast: fn(Operand) -> Expr) -> Operand {
        if let Some(&before) = self.recast.get(&x).filter(|&&x| self.depth(x).is_some()) {
            return before;
        }
        let result = self.eval(cast(x));
        self.recast.insert(result, x);
        result
    }

    /// The value of an expression, which is computed unless an equal one is in scope. One that
    /// cannot fault is placed as far out as its operands allow.
    pub fn eval(&mut self, mut expr: Expr) -> Operand {
        let innermost = self.open.len() - 1;
        if matches!(
            expr,
            Expr::Copy(_) | Expr::Shuffle(..) | Expr::Shared(_) | Expr::Remote { .. }
        ) {
            return Operand::Var(self.declare(innermost, expr));
        }
        self.hide_constants(&mut expr);
        if let Some(&known) = self.open.iter().find_map(|block| block.known.get(&expr)) {
            return known;
        }
        let depth = match expr {
            Expr::Float(..) | Expr::ToInt(_) | Expr::Unpack { .. } | Expr::Pack(..) => innermost,
            _ => (expr.operands_mut().into_iter())
                .map(|operand| self.depth(*operand).unwrap_or(innermost))
                .fold(0, usize::max),
        };
        let result = Operand::Var(self.declare(depth, expr.clone()));
        self.open[depth].known.insert(expr, result);
        result
    }

    /// WGSL refuses to compile a constant expression that overflows, which is for the checker to judge.
    fn hide_constants(&mut self, expr: &mut Expr) {
        let mut all = expr.operands_mut();
        if all.iter().any(|operand| matches!(operand, Operand::Var(_))) {
            return;
        }
        if let Some(first) = all.first_mut() {
            let bits = self.bits(**first);
            let hidden = self.opaque(bits);
            **first = if bits == **first {
                hidden
            } else {
                self.float(hidden)
            };
        }
    }

    /// How many open blocks enclose the one that declares `operand`; `None` if that one is closed.
    fn depth(&self, operand: Operand) -> Option<usize> {
        let Operand::Var(var) = operand else {
            return Some(0);
        };
        let id = self.declared_in[var.index()];
        self.open.iter().position(|block| block.id == id)
    }

    fn declare(&mut self, depth: usize, expr: Expr) -> Var {
        let ty = match expr {
            Expr::Copy(x) | Expr::Select(_, x, _) | Expr::Shuffle(x, _) => self.type_of(x),
            Expr::Float(func, _) if func.is_predicate() => Scalar::Bool,
            Expr::Word(op, ..) if op.is_predicate() => Scalar::Bool,
            Expr::And(..) | Expr::Or(..) | Expr::Not(_) => Scalar::Bool,
            Expr::Float(..) | Expr::FromBits(_) | Expr::ToFloat(_) | Expr::Unpack { .. } => {
                Scalar::F32
            }
            _ => Scalar::U32,
        };
        let var = self.variable(depth, ty);
        self.open[depth].statements.push(Statement::Let(var, expr));
        var
    }

    fn variable(&mut self, depth: usize, ty: Scalar) -> Var {
        self.declared_in.push(self.open[depth].id);
        self.variables.push(Variable {
            ty,
            mutable: false,
            node: self.node,
        });
        Var(self.variables.len() as u32 - 1)
    }

    /// A variable that no statement declares, since a function's caller gives it.
    pub fn argument(&mut self, ty: Scalar) -> Operand {
        Operand::Var(self.variable(0, ty))
    }

    pub fn cell(&mut self, start: Operand) -> Cell {
        let var = self.declare(self.open.len() - 1, Expr::Copy(start));
        self.variables[var.index()].mutable = true;
        Cell(var)
    }

    pub fn get(&mut self, cell: Cell) -> Operand {
        self.eval(Expr::Copy(Operand::Var(cell.0)))
    }

    pub fn set(&mut self, cell: Cell, value: Operand) {
        self.push(Statement::Set(cell.0, value));
    }

    /// Adds `word` to the word in `cell`.
    pub fn increase(&mut self, cell: Cell, word: Operand) {
        let before = self.get(cell);
        let after = self.add(before, word);
        self.set(cell, after);
    }

    /// A word that the next statement is to declare.
    pub(super) fn word_variable(&mut self) -> Var {
        self.variable(self.open.len() - 1, Scalar::U32)
    }

    pub fn address(&mut self, slot: Slot, width: u32, index: Operand) -> Address {
        let (index, ahead) = self.displacement(index);
        Address {
            buffer: intern(&mut self.slots, slot),
            width,
            index,
            ahead,
        }
    }

    pub fn load(&mut self, address: Address) -> SmallVec<[Operand; 4]> {
        let words = (0..address.width.div_ceil(4)).map(|_| self.word_variable());
        let words: SmallVec<[Var; 4]> = words.collect();
        self.push(Statement::Load(words.clone(), address));
        words.into_iter().map(Operand::Var).collect()
    }

    /// Reads the shared word `step` after `first`.
    pub fn shared(&mut self, first: Operand, step: impl Into<Operand>) -> Operand {
        let index = self.add(first, step);
        self.eval(Expr::Shared(index))
    }

    /// Writes a shared word.
    pub fn share(&mut self, index: Operand, value: Operand) {
        let value = self.bits(value);
        self.push(Statement::Share { index, value });
    }

    /// Makes shared memory at least this long.
    pub fn reserve_shared(&mut self, words: u32) {
        self.shared_words = self.shared_words.max(words);
    }

    pub fn barrier(&mut self, scope: Scope) {
        self.push(Statement::Barrier(scope));
    }

    pub fn push(&mut self, statement: Statement) {
        let innermost = self.open.len() - 1;
        self.open[innermost].statements.push(statement);
    }

    /// Emits `body` under a condition.
    pub fn when(&mut self, condition: Operand, body: impl FnOnce(&mut Self)) {
        let is_known = |block: &Block| block.condition == Some(condition);
        if condition == TRUE || self.open.iter().any(is_known) {
            return body(self);
        }
        let block = self.block(Some(condition), body);
        self.push(Statement::If(condition, block));
    }

    /// What `body` gives where `condition` holds, and `otherwise` elsewhere.
    pub fn or_else(
        &mut self,
        condition: Operand,
        otherwise: &[Operand],
        body: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        if condition == TRUE {
            return body(self);
        }
        let cells: Vec<_> = otherwise.iter().map(|&x| self.cell(x)).collect();
        self.when(condition, |code| {
            for (&cell, value) in cells.iter().zip(body(code)) {
                code.set(cell, value);
            }
        });
        cells.into_iter().map(|cell| Operand::Var(cell.0)).collect()
    }

    /// Emits `body` for each number below `count`.
    pub fn repeat(&mut self, count: Operand, body: impl FnOnce(&mut Self, Operand)) {
        let mut counter = Var(0);
        let body = self.block(None, |code| {
            counter = code.word_variable();
            body(code, Operand::Var(counter));
        });
        self.push(Statement::For {
            counter,
            count,
            body,
        });
    }

    fn block(
        &mut self,
        condition: Option<Operand>,
        body: impl FnOnce(&mut Self),
    ) -> Vec<Statement> {
        self.open.push(Block {
            id: self.blocks,
            condition,
            ..Block::default()
        });
        self.blocks += 1;
        body(self);
        self.close()
    }

    /// Ends the innermost block.
    pub(super) fn close(&mut self) -> Vec<Statement> {
        self.open.pop().unwrap_or_default().statements
    }
}

/// The position of `item` in `list`, to which it is added if it is new.
pub(crate) fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}
