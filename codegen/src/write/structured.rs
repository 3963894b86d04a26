//! What MSL and WGSL have in common: blocks, operators, literals and the nesting of expressions.

use super::{cannot_spell, walk, word_literal};
use crate::function::{Passed, Routine};
use crate::kernel::{
    Address, AtomicOp, Expr, Kernel, Operand, Scalar, Statement, Var, Variable, WordOp,
};
use actlow_ir::{Error, Func};
use std::fmt::{self, Write};

/// A value that is used once is written where it is used, while its text is no longer than this.
const LONGEST_NESTED: usize = 48;

/// The names of a vector's elements, and of the grid's axes.
pub(super) const COMPONENTS: [char; 4] = ['x', 'y', 'z', 'w'];

/// What the names of a kernel's helpers start with. Those of a function start with its own name.
pub(super) const PREFIX: &str = "actlow";

/// What the two languages spell differently.
pub(super) trait Dialect {
    /// What precedes the name of a new variable that holds `count` values of type `ty`.
    fn declaration(&self, ty: Scalar, count: usize, mutable: bool) -> String;

    /// An expression, from the code of its operands; `None` for the common spelling.
    fn expression(&self, expr: &Expr, operands: &[Snippet]) -> Result<Option<Snippet>, Error>;

    /// The word or the vector of words at an address.
    fn load(&self, address: Address, index: &Snippet) -> String;

    /// The statement that writes words to an address.
    fn store(&self, address: Address, index: &Snippet, words: &[Snippet]) -> String;

    /// A [`Statement::Atomic`], as the expression of the previous word if it gives one. It lacks its
    /// last semicolon.
    fn atomic(&self, op: AtomicOp, address: Address, index: &Snippet, value: &Snippet) -> String;

    /// The statements for a [`Statement::StoreBits`] or a [`Statement::Barrier`].
    fn synchronised(&self, statement: &Statement, operands: &[Snippet]) -> Result<String, Error>;
}

/// The text of an expression. It displays without outer brackets.
#[derive(Clone)]
pub(super) struct Snippet {
    text: String,
    is_atom: bool,
}

impl Snippet {
    /// A name, a literal or a call, which needs no brackets anywhere.
    pub fn atom(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_atom: true,
        }
    }

    /// An expression with an operator at the top.
    pub fn compound(text: String) -> Self {
        Self {
            text,
            is_atom: false,
        }
    }

    pub fn call(function: impl fmt::Display, arguments: &[Self]) -> Self {
        let arguments: Vec<_> = arguments.iter().map(|code| &*code.text).collect();
        Self::atom(format!("{function}({})", arguments.join(", ")))
    }

    /// A call that ends a statement, with an argument to a line if they are long.
    pub fn last_call(function: impl fmt::Display, arguments: &[Self]) -> String {
        if arguments.iter().map(|code| code.text.len()).sum::<usize>() <= LONGEST_NESTED {
            return Self::call(function, arguments).text;
        }
        let arguments: Vec<_> = arguments.iter().map(|code| &*code.text).collect();
        format!("{function}(\n    {}\n)", arguments.join(",\n    "))
    }

    /// The text as the operand of an operator. WGSL demands brackets between most pairs of
    /// operators, so no precedence is relied on.
    pub fn nested(&self) -> String {
        match self.is_atom {
            true => self.text.clone(),
            false => format!("({})", self.text),
        }
    }
}

impl fmt::Display for Snippet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The statements of `kernel`, indented once.
pub(super) fn body(kernel: &Kernel, dialect: &dyn Dialect) -> Result<String, Error> {
    let params = kernel.params.iter().map(|name| format!("params.{name}"));
    let mut printer = Printer::new(&kernel.variables, params.collect(), &kernel.body, dialect);
    printer.block(&kernel.body)?;
    Ok(printer.text)
}

/// The statements of `routine`, indented once, and the code of each result's operands. `operand`
/// spells the nth operand of an argument.
pub(super) fn routine(
    routine: &Routine,
    dialect: &dyn Dialect,
    operand: impl Fn(&Passed, usize) -> String,
) -> Result<(String, Vec<Vec<Snippet>>), Error> {
    let params = vec!["zero".into()];
    let mut printer = Printer::new(&routine.variables, params, &routine.body, dialect);
    for argument in &routine.arguments {
        for (nth, var) in argument
            .operands
            .iter()
            .filter_map(|it| it.var())
            .enumerate()
        {
            printer.names[var.index()] = operand(argument, nth);
        }
    }
    printer.count_uses(routine.results.iter().flat_map(|it| it.operands.clone()));
    printer.block(&routine.body)?;
    let result = |it: &Passed| it.operands.iter().map(|&it| printer.operand(it)).collect();
    let results = routine.results.iter().map(result).collect();
    Ok((printer.text, results))
}

/// The definitions of those `helpers` that `body` calls. Each is a name and a definition, in which
/// `prefix` replaces [`PREFIX`].
pub(super) fn helpers_for(body: &str, prefix: &str, helpers: &[(&str, &str)]) -> String {
    let is_called = |name| body.contains(&format!("{prefix}_{name}("));
    let called = helpers.iter().filter(|(name, _)| is_called(name));
    called
        .map(|(_, text)| text.replace(PREFIX, prefix) + "\n")
        .collect()
}

struct Printer<'a> {
    variables: &'a [Variable],
    /// The code of each parameter.
    params: Vec<String>,
    dialect: &'a dyn Dialect,
    uses: Vec<u32>,
    names: Vec<String>,
    declared: usize,
    /// Values that are not declared, in the hope that their one use comes before any variable
    /// changes or any block starts.
    waiting: Vec<(Var, Snippet)>,
    depth: usize,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(
        variables: &'a [Variable],
        params: Vec<String>,
        body: &[Statement],
        dialect: &'a dyn Dialect,
    ) -> Self {
        let mut printer = Self {
            variables,
            params,
            dialect,
            uses: vec![0; variables.len()],
            names: vec![String::new(); variables.len()],
            declared: 0,
            waiting: Vec::new(),
            depth: 0,
            text: String::new(),
        };
        walk(body, &mut |statement| printer.count_uses(reads(statement)));
        printer
    }

    fn count_uses(&mut self, operands: impl IntoIterator<Item = Operand>) {
        for var in operands.into_iter().filter_map(Operand::var) {
            self.uses[var.index()] += 1;
        }
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Error> {
        self.depth += 1;
        for statement in block {
            self.statement(statement)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Error> {
        if let Statement::For { .. } = statement {
            // The count is read on every turn.
            self.declare_waiting();
        }
        let reads = reads(statement).into_iter();
        let mut reads: Vec<_> = reads.map(|operand| self.operand(operand)).collect();
        if let Some(Address {
            ahead: ahead @ 1.., ..
        }) = statement.address()
        {
            reads[0] =
                Snippet::compound(format!("{} + {}u", reads[0].nested(), word_literal(ahead)));
        }
        match statement {
            Statement::Let(var, expr) => self.define(*var, expr, &reads)?,
            Statement::Set(var, _) => {
                self.declare_waiting();
                self.line(&format!("{} = {};", self.names[var.index()], reads[0]));
            }
            Statement::Load(vars, address) => {
                self.declare(vars, &self.dialect.load(*address, &reads[0]));
            }
            Statement::Store(address, _) => {
                self.line(&self.dialect.store(*address, &reads[0], &reads[1..]));
            }
            &Statement::Atomic {
                op,
                address,
                previous,
                ..
            } => {
                let change = self.dialect.atomic(op, address, &reads[0], &reads[1]);
                match previous {
                    Some(var) => self.declare(&[var], &change),
                    None => self.line(&format!("{change};")),
                }
            }
            Statement::Share { .. } => {
                self.line(&format!("shared_words[{}] = {};", reads[0], reads[1]));
            }
            Statement::StoreBits { .. } | Statement::Barrier(_) => {
                self.line(&self.dialect.synchronised(statement, &reads)?);
            }
            Statement::If(_, body) => {
                self.declare_waiting();
                self.braced(&format!("if ({})", reads[0]), body)?;
            }
            Statement::For { counter, body, .. } => {
                let start = self.declaration(&[*counter], true);
                let (turn, count) = (&self.names[counter.index()], &reads[0]);
                let head = format!("for ({start} = 0u; {turn} < {count}; {turn}++)");
                self.braced(&head, body)?;
            }
        }
        Ok(())
    }

    fn braced(&mut self, head: &str, body: &[Statement]) -> Result<(), Error> {
        self.line(&format!("{head} {{"));
        self.block(body)?;
        self.line("}");
        Ok(())
    }

    fn line(&mut self, lines: &str) {
        for line in lines.lines() {
            let _ = writeln!(self.text, "{:indent$}{line}", "", indent = 4 * self.depth);
        }
    }

    fn define(&mut self, var: Var, expr: &Expr, operands: &[Snippet]) -> Result<(), Error> {
        let code = match self.dialect.expression(expr, operands)? {
            Some(code) => code,
            None => self.common(expr, operands)?,
        };
        if self.variables[var.index()].mutable {
            self.declare(&[var], &code.text);
        } else if matches!(expr, Expr::Param(_) | Expr::Thread | Expr::Group(_)) {
            self.names[var.index()] = code.text;
        } else if self.uses[var.index()] == 1 && can_move(expr) && code.text.len() <= LONGEST_NESTED
        {
            self.waiting.push((var, code));
        } else {
            self.declare(&[var], &code.text);
        }
        Ok(())
    }

    fn common(&self, expr: &Expr, operands: &[Snippet]) -> Result<Snippet, Error> {
        Ok(match (expr, operator(expr), operands) {
            (_, Some(sign), [a]) => Snippet::compound(format!("{sign}{}", a.nested())),
            (_, Some(sign), [a, b]) => {
                Snippet::compound(format!("{} {sign} {}", a.nested(), b.nested()))
            }
            (Expr::Copy(_), _, [a]) => a.clone(),
            (Expr::Param(index), ..) => Snippet::atom(&self.params[*index]),
            (Expr::Thread, ..) => Snippet::atom("thread_id"),
            (Expr::Group(axis), ..) => Snippet::atom(format!("group_id.{}", COMPONENTS[*axis])),
            (Expr::Shared(_), _, [index]) => Snippet::atom(format!("shared_words[{index}]")),
            (Expr::Float(Func::Recip, _), _, [a]) => {
                Snippet::compound(format!("1.0f / {}", a.nested()))
            }
            (Expr::Float(Func::Max, _), ..) => Snippet::call("max", operands),
            (Expr::Float(Func::Min, _) | Expr::Word(WordOp::Min, ..), ..) => {
                Snippet::call("min", operands)
            }
            (Expr::Float(func, _), ..) => Snippet::call(func.name(), operands),
            _ => return Err(cannot_spell("a shading language", expr)),
        })
    }

    fn declare_waiting(&mut self) {
        for (var, code) in std::mem::take(&mut self.waiting) {
            self.declare(&[var], &code.text);
        }
    }

    fn declare(&mut self, vars: &[Var], value: &str) {
        let mutable = vars.iter().any(|&var| self.variables[var.index()].mutable);
        let declaration = self.declaration(vars, mutable);
        self.line(&format!("{declaration} = {value};"));
    }

    /// Names one variable, or several as the elements of one vector.
    fn declaration(&mut self, vars: &[Var], mutable: bool) -> String {
        let name = format!("v{}", self.declared);
        self.declared += 1;
        for (var, component) in vars.iter().zip(COMPONENTS) {
            self.names[var.index()] = match vars {
                [_] => name.clone(),
                _ => format!("{name}.{component}"),
            };
        }
        let ty = self.variables[vars[0].index()].ty;
        let keyword = self.dialect.declaration(ty, vars.len(), mutable);
        format!("{keyword} {name}")
    }

    fn operand(&mut self, operand: Operand) -> Snippet {
        match operand {
            Operand::Var(var) => match self.waiting.iter().rposition(|(own, _)| *own == var) {
                Some(position) => self.waiting.remove(position).1,
                None => Snippet::atom(&self.names[var.index()]),
            },
            Operand::Bool(truth) => Snippet::atom(truth.to_string()),
            Operand::U32(word) => Snippet::atom(word_literal(word) + "u"),
            Operand::F32(bits) => float_literal(f32::from_bits(bits)),
        }
    }
}

/// Whether an expression may be written at its use. One that involves other threads must keep its
/// place, and a constant would make its user a constant expression, which WGSL may reject.
fn can_move(expr: &Expr) -> bool {
    !matches!(expr, Expr::Shuffle(..) | Expr::Shared(_))
        && expr
            .operands()
            .iter()
            .any(|operand| matches!(operand, Operand::Var(_)))
}

/// The operands of a statement itself, with an address's index first.
fn reads(statement: &Statement) -> Vec<Operand> {
    match *statement {
        Statement::Let(_, ref expr) => expr.operands().into_vec(),
        Statement::Set(_, a) | Statement::If(a, _) | Statement::For { count: a, .. } => vec![a],
        Statement::Load(_, address) => vec![address.index],
        Statement::Store(address, ref words) => [&[address.index], &words[..]].concat(),
        Statement::StoreBits {
            address,
            mask,
            bits,
        } => vec![address.index, mask, bits],
        Statement::Atomic { address, value, .. } => vec![address.index, value],
        Statement::Share { index, value } => vec![index, value],
        Statement::Barrier(_) => Vec::new(),
    }
}

fn operator(expr: &Expr) -> Option<&'static str> {
    use Expr::{Float, Word};
    Some(match expr {
        Float(Func::Add, _) | Word(WordOp::Add, ..) => "+",
        Float(Func::Sub | Func::Neg, _) | Word(WordOp::Sub, ..) => "-",
        Float(Func::Mul, _) | Word(WordOp::Mul, ..) => "*",
        Float(Func::Div, _) | Word(WordOp::Div, ..) => "/",
        Float(Func::Lt, _) | Word(WordOp::Lt, ..) => "<",
        Float(Func::Eq, _) | Word(WordOp::Eq, ..) => "==",
        Float(Func::Le, _) => "<=",
        Float(Func::Ne, _) => "!=",
        Word(WordOp::Rem, ..) => "%",
        Word(WordOp::And, ..) => "&",
        Word(WordOp::Or, ..) => "|",
        Word(WordOp::Xor, ..) => "^",
        Word(WordOp::Shl, ..) => "<<",
        Word(WordOp::Shr, ..) => ">>",
        Expr::And(..) => "&&",
        Expr::Or(..) => "||",
        Expr::Not(_) => "!",
        _ => return None,
    })
}

/// Digits that give `value` exactly, whether a compiler reads them as a float or, as Tint does,
/// first as a double. Only `metal-safe` has constants that are not finite.
fn float_literal(value: f32) -> Snippet {
    if !value.is_finite() {
        return Snippet::atom(format!("as_type<float>({:#x}u)", value.to_bits()));
    }
    let shortest = format!("{value:?}");
    let survives = |double: f64| double as f32 == value && double.abs() <= f32::MAX.into();
    let text = match shortest.parse().is_ok_and(survives) {
        true => format!("{shortest}f"),
        false => format!("{:?}f", f64::from(value)),
    };
    Snippet {
        text,
        is_atom: value.is_sign_positive(),
    }
}
