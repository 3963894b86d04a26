//! An elementwise program as a function of one element, for a kernel that someone else writes.
//!
//! A compiler inlines such a function, and then sees the caller's arithmetic and constants beside
//! ours. So where the target regroups or fuses, every argument and result is hidden behind an
//! opaque zero, which is one more argument.

mod comment;
mod elementwise;

use crate::assemble::{identifier, input_name, output_name};
use crate::emit::{Code, Element, Fetched, ZERO, words};
use crate::kernel::{Expr, Scalar, Statement, Variable};
use crate::schedule::may_be_infinite;
use crate::write;
use actlow_ir::target::Language;
use actlow_ir::{DType, Error, Graph, NodeId, Op, Program};
use smallvec::SmallVec;
use std::slice::from_ref;

/// An elementwise graph as a function of one element, to paste into a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// What to call. Every other name that the text declares starts with it.
    pub name: String,
    /// A name for a file that holds the text.
    pub file: String,
    /// The text, under a comment that gives the verdict and all that it assumes.
    pub source: String,
}

/// A function, in a form that a writer only has to print.
pub(crate) struct Routine {
    pub name: String,
    pub arguments: Vec<Passed>,
    /// Whether a word that is always 0 follows the arguments. The body reads it as parameter 0.
    pub takes_zero: bool,
    pub results: Vec<Passed>,
    pub variables: Vec<Variable>,
    /// Only [`Statement::Let`].
    pub body: Vec<Statement>,
}

/// An argument or a result.
pub(crate) struct Passed {
    pub name: String,
    pub dtype: DType,
    /// Whether it travels in the low bits of a word, and not in a type of its own.
    pub as_bits: bool,
    /// An `f32` or a `bool` in its own type is itself here, and all else is words.
    pub operands: Element,
}

impl Passed {
    fn scalar(&self) -> Scalar {
        match self.dtype {
            DType::F32 if !self.as_bits => Scalar::F32,
            DType::Bool if !self.as_bits => Scalar::Bool,
            _ => Scalar::U32,
        }
    }
}

/// Writes `program`, which was lowered from `written`, as a function whose comment opens with the
/// lines of `verdict`. Fails at the first op of `written` that is not elementwise.
pub fn function(
    written: &Graph,
    program: &Program,
    name: &str,
    verdict: &[String],
) -> Result<Function, Error> {
    elementwise::require(written)?;
    elementwise::require(program.graph())?;
    let target = program.target();
    // The suffix keeps it from being a keyword, or from hiding a built-in as `tanh` would.
    let name = format!("{}_fn", identifier(name, "formula"));
    let routine = Translator::new(program).routine(name.clone());
    let requires = write::requirements(&[], target)?;
    let comment = comment::above(&routine, program, &requires, verdict);
    Ok(Function {
        file: format!("{name}.{}", requires.language),
        source: comment + "\n" + &write::function(&routine, target)?,
        name,
    })
}

struct Translator<'a> {
    graph: &'a Graph,
    code: Code<'a>,
    infinite: Vec<bool>,
    is_fenced: bool,
}

impl<'a> Translator<'a> {
    fn new(program: &'a Program) -> Self {
        let (graph, target) = (program.graph(), program.target());
        Self {
            graph,
            code: Code::new(target),
            infinite: may_be_infinite(graph),
            is_fenced: target.regroups || target.fuses,
        }
    }

    fn routine(mut self, name: String) -> Routine {
        let graph = self.graph;
        let arguments: Vec<_> = (graph.inputs().iter().enumerate())
            .map(|(index, input)| self.argument(input_name(index, &input.name), input.node))
            .collect();
        let mut values = vec![Element::new(); graph.nodes().len()];
        for (id, node) in graph.live() {
            let args = node.args.iter().map(|arg| values[arg.index()].clone());
            let args: SmallVec<[Element; 3]> = args.collect();
            values[id.index()] = match node.op {
                Op::Input(index) => self.receive(index, &arguments[index], id),
                _ => self.code.apply(graph, node, &node.args, &args),
            };
        }
        let results: Vec<_> = (graph.outputs().iter().enumerate())
            .map(|(index, output)| {
                let name = output_name(index, &output.name);
                self.result(name, output.node, &values[output.node.index()])
            })
            .collect();
        let returned = results.iter().flat_map(|result| &result.operands);
        let (mut body, variables) = self.code.finish_returning(returned.copied());
        if !self.is_fenced {
            spell_out_zero(&mut body);
        }
        Routine {
            name,
            arguments,
            takes_zero: self.is_fenced,
            results,
            variables,
            body,
        }
    }

    /// How the value of `node` crosses the call, with no operands yet.
    fn passed(&self, name: String, node: NodeId) -> Passed {
        let (dtype, target) = (self.graph[node].ty.dtype, self.code.target);
        let has_type = match dtype {
            DType::F16 | DType::Bf16 => matches!(target.language, Language::Msl { .. }),
            DType::Bool => !matches!(target.language, Language::Ptx { .. }),
            _ => true,
        };
        let is_undefined =
            dtype.is_float() && self.infinite[node.index()] && !target.defines_non_finite;
        Passed {
            name,
            dtype,
            as_bits: !has_type || is_undefined,
            operands: Element::new(),
        }
    }

    fn argument(&mut self, name: String, node: NodeId) -> Passed {
        let mut argument = self.passed(name, node);
        let scalar = argument.scalar();
        let operands = (0..words(argument.dtype)).map(|_| self.code.argument(scalar));
        argument.operands = operands.collect();
        argument
    }

    /// The element that the `nth` argument holds. One of any type is hidden, since a constant could
    /// settle a `where` and so join the arithmetic on its two sides.
    fn receive(&mut self, nth: usize, argument: &Passed, node: NodeId) -> Element {
        let mut own = argument.operands.clone();
        if self.is_fenced {
            if argument.scalar() == Scalar::Bool {
                own[0] = self.code.select(own[0], 1, 0);
            }
            // Each has a zero of its own, which cancels neither a fence inside nor another
            // argument's. An even multiple would give away a bit.
            let zero = self.code.opaque(ZERO);
            let zero = self.code.mul(zero, 2 * nth as u32 + 3);
            for operand in &mut own {
                let bits = self.code.bits(*operand);
                *operand = self.code.xor(bits, zero);
            }
        }
        match (argument.dtype, self.code.type_of(own[0])) {
            (DType::I32 | DType::I64, _) | (_, Scalar::F32 | Scalar::Bool) => own,
            (dtype, Scalar::U32) => {
                let may_be_infinite = self.infinite[node.index()];
                self.code
                    .decode(dtype, &Fetched::alone(own[0]), may_be_infinite)
            }
        }
    }

    fn result(&mut self, name: String, node: NodeId, value: &Element) -> Passed {
        let mut result = self.passed(name, node);
        let scalar = result.scalar();
        result.operands = match scalar {
            Scalar::U32 => Element::from(&self.code.encode(result.dtype, from_ref(value))[..]),
            Scalar::F32 | Scalar::Bool => value.clone(),
        };
        for operand in &mut result.operands {
            // A sum, since the exclusive or of a fence before it would cancel another.
            if self.is_fenced && scalar != Scalar::Bool {
                let bits = self.code.bits(*operand);
                *operand = self.code.afresh(bits);
            }
            if scalar == Scalar::F32 {
                *operand = self.code.float(*operand);
            }
        }
        result
    }
}

/// A compiler that keeps to the order written may know what the opaque zero is.
fn spell_out_zero(body: &mut [Statement]) {
    for statement in body {
        if let Statement::Let(_, zero @ Expr::Param(_)) = statement {
            *zero = Expr::Copy(ZERO);
        }
    }
}
