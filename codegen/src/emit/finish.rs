//! Turns collected statements into a well-formed body: nothing unused, every variable in scope
//! where it is read, and variables, parameters and buffers numbered without gaps.

use super::code::{Code, intern};
use crate::kernel::{Address, Expr, Operand, Scalar, Statement, Var, Variable};
use crate::manifest::{Access, Binding, Size, Slot};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};

/// A finished kernel body and what it uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Body {
    pub statements: Vec<Statement>,
    pub variables: Vec<Variable>,
    pub params: Vec<Size>,
    /// Inputs, then outputs, then scratch.
    pub bindings: Vec<Binding>,
    pub atomic: BTreeSet<Slot>,
    pub shared_words: u32,
    pub registers: Option<u32>,
}

impl Code<'_> {
    pub fn finish(mut self) -> Body {
        let mut statements = self.close();
        let live = live_variables(&mut statements, self.variables.len(), Vec::new());
        prune(&mut statements, &live);
        let mut survey = Survey {
            slots: &self.slots,
            in_scope: vec![false; live.len()],
            escapes: vec![false; live.len()],
            bindings: BTreeMap::new(),
            atomic: BTreeSet::new(),
        };
        survey.block(&mut statements);
        let mut rewrite = Rewrite {
            code: &self,
            escapes: survey.escapes,
            renamed: vec![Var(0); live.len()],
            body: Body {
                bindings: survey.bindings.into_values().collect(),
                atomic: survey.atomic,
                shared_words: self.shared_words,
                registers: self.registers,
                ..Body::default()
            },
        };
        rewrite.body.statements = rewrite.block(statements);
        if rewrite.body.params.is_empty() {
            rewrite.body.params.push(Size::Fixed(0));
        }
        rewrite.body
    }

    /// The statements that `results` need, and every variable, of code that has no inner block.
    pub fn finish_returning(
        mut self,
        results: impl Iterator<Item = Operand>,
    ) -> (Vec<Statement>, Vec<Variable>) {
        let mut statements = self.close();
        let wanted = results.filter_map(Operand::var).collect();
        let live = live_variables(&mut statements, self.variables.len(), wanted);
        prune(&mut statements, &live);
        (statements, self.variables)
    }
}

/// The parts of a statement, apart from the statements inside it.
#[derive(Default)]
struct Parts<'a> {
    reads: SmallVec<[&'a mut Operand; 4]>,
    declares: &'a mut [Var],
    address: Option<(&'a mut usize, u32, Access)>,
    block: Option<&'a mut Vec<Statement>>,
}

impl<'a> Parts<'a> {
    fn of(statement: &'a mut Statement) -> Self {
        let mut parts = Self::default();
        match statement {
            Statement::Let(var, expr) => {
                parts.reads = expr.operands_mut();
                parts.declares = std::slice::from_mut(var);
            }
            Statement::Set(_, value) => parts.reads.push(value),
            Statement::Load(vars, address) => {
                parts.declares = vars;
                parts.accesses(address, Access::Read);
            }
            Statement::Store(address, words) => {
                parts.reads.extend(words);
                parts.accesses(address, Access::Write);
            }
            Statement::StoreBits {
                address,
                mask,
                bits,
            } => {
                parts.reads.extend([mask, bits]);
                parts.accesses(address, Access::Write);
            }
            Statement::Atomic {
                address,
                value,
                previous,
                ..
            } => {
                parts.reads.push(value);
                parts.declares = previous.as_mut_slice();
                parts.accesses(address, Access::Write);
            }
            Statement::Share { index, value } => parts.reads.extend([index, value]),
            Statement::Barrier(_) => {}
            Statement::If(condition, body) => {
                parts.reads.push(condition);
                parts.block = Some(body);
            }
            Statement::For {
                counter,
                count,
                body,
            } => {
                parts.reads.push(count);
                parts.declares = std::slice::from_mut(counter);
                parts.block = Some(body);
            }
        }
        parts
    }

    fn accesses(&mut self, address: &'a mut Address, access: Access) {
        self.reads.push(&mut address.index);
        self.address = Some((&mut address.buffer, address.width, access));
    }

    fn variables_read(&self) -> impl Iterator<Item = Var> {
        self.reads.iter().filter_map(|operand| operand.var())
    }
}

/// The variables that a statement exists to set; `None` if it is there for its effect.
fn results(statement: &Statement) -> Option<&[Var]> {
    match statement {
        Statement::Let(var, _) | Statement::Set(var, _) => Some(std::slice::from_ref(var)),
        Statement::Load(vars, _) => Some(vars),
        Statement::If(..) | Statement::For { .. } => Some(&[]),
        _ => None,
    }
}

/// Whether each of `count` variables is needed, by an effect or by one that is `wanted`.
fn live_variables(statements: &mut [Statement], count: usize, mut wanted: Vec<Var>) -> Vec<bool> {
    type Needs = SmallVec<[Var; 6]>;
    fn collect(
        block: &mut [Statement],
        conditions: &Needs,
        needs: &mut [Needs],
        roots: &mut Vec<Var>,
    ) {
        for statement in block {
            let mut read = conditions.clone();
            read.extend(Parts::of(statement).variables_read());
            if let Some(inner) = Parts::of(statement).block {
                collect(inner, &read, needs, roots);
            }
            match results(statement) {
                Some(vars) => vars
                    .iter()
                    .for_each(|var| needs[var.index()].extend_from_slice(&read)),
                None => roots.extend(read),
            }
        }
    }
    let mut needs = vec![Needs::new(); count];
    collect(statements, &Needs::new(), &mut needs, &mut wanted);
    let mut live = vec![false; count];
    while let Some(var) = wanted.pop() {
        live[var.index()] = true;
        wanted.extend(std::mem::take(&mut needs[var.index()]));
    }
    live
}

fn prune(block: &mut Vec<Statement>, live: &[bool]) {
    block.retain_mut(|statement| match statement {
        Statement::If(_, body) | Statement::For { body, .. } => {
            prune(body, live);
            !body.is_empty()
        }
        _ => results(statement).is_none_or(|vars| vars.iter().any(|var| live[var.index()])),
    });
}

/// Finds the variables that are read outside their block, and how each buffer is used.
struct Survey<'a> {
    slots: &'a [Slot],
    in_scope: Vec<bool>,
    escapes: Vec<bool>,
    bindings: BTreeMap<Slot, Binding>,
    atomic: BTreeSet<Slot>,
}

impl Survey<'_> {
    fn block(&mut self, block: &mut [Statement]) {
        let mut declared = Vec::new();
        for statement in block {
            if let Statement::StoreBits { address, .. } | Statement::Atomic { address, .. } =
                statement
            {
                self.atomic.insert(self.slots[address.buffer]);
            }
            let parts = Parts::of(statement);
            for var in parts.variables_read() {
                self.escapes[var.index()] |= !self.in_scope[var.index()];
            }
            for var in parts.declares {
                self.in_scope[var.index()] = true;
                declared.push(var.index());
            }
            if let Some((&mut buffer, width, access)) = parts.address {
                let slot = self.slots[buffer];
                let binding = self.bindings.entry(slot).or_insert(Binding {
                    slot,
                    access,
                    width,
                });
                binding.width = binding.width.max(width);
                if access == Access::Write {
                    binding.access = access;
                }
            }
            if let Some(inner) = parts.block {
                self.block(inner);
            }
        }
        declared
            .into_iter()
            .for_each(|index| self.in_scope[index] = false);
    }
}

struct Rewrite<'a> {
    code: &'a Code<'a>,
    escapes: Vec<bool>,
    renamed: Vec<Var>,
    body: Body,
}

impl Rewrite<'_> {
    fn block(&mut self, block: Vec<Statement>) -> Vec<Statement> {
        let mut rewritten = Vec::with_capacity(block.len());
        for mut statement in block {
            self.renumber(&mut statement);
            if let Statement::If(_, inner) | Statement::For { body: inner, .. } = &mut statement {
                *inner = self.nested(std::mem::take(inner), &mut rewritten);
            }
            rewritten.push(statement);
        }
        rewritten
    }

    /// Rewrites an inner block, and declares a variable in `outer` for each that outlives it.
    fn nested(&mut self, mut block: Vec<Statement>, outer: &mut Vec<Statement>) -> Vec<Statement> {
        let declared = block
            .iter_mut()
            .flat_map(|statement| Parts::of(statement).declares);
        let escaping: Vec<Var> = declared
            .map(|var| *var)
            .filter(|var| self.escapes[var.index()])
            .collect();
        let mut block = self.block(block);
        for var in escaping {
            let inside = self.renamed[var.index()];
            let outside = self.rename(var);
            let variable = &mut self.body.variables[outside.index()];
            variable.mutable = true;
            let start = match variable.ty {
                Scalar::Bool => Operand::Bool(false),
                Scalar::U32 => Operand::U32(0),
                Scalar::F32 => Operand::F32(0),
            };
            outer.push(Statement::Let(outside, Expr::Copy(start)));
            block.push(Statement::Set(outside, Operand::Var(inside)));
        }
        block
    }

    fn renumber(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Set(var, _) => *var = self.renamed[var.index()],
            Statement::Let(_, Expr::Param(index)) => {
                *index = intern(&mut self.body.params, self.code.params[*index].clone());
            }
            _ => {}
        }
        let parts = Parts::of(statement);
        for operand in parts.reads {
            if let Operand::Var(var) = operand {
                *var = self.renamed[var.index()];
            }
        }
        for var in parts.declares {
            *var = self.rename(*var);
        }
        if let Some((buffer, ..)) = parts.address {
            let slot = self.code.slots[*buffer];
            *buffer = self
                .body
                .bindings
                .partition_point(|binding| binding.slot < slot);
        }
    }

    fn rename(&mut self, var: Var) -> Var {
        self.renamed[var.index()] = Var(self.body.variables.len() as u32);
        self.body.variables.push(self.code.variables[var.index()]);
        self.renamed[var.index()]
    }
}
