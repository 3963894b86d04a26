//! An elementwise program as a function of one element, for a kernel that someone else writes.
//!
//! A compiler inlines such a function, and then sees the caller's arithmetic and constants beside
//! ours. So where the target regroups or fuses, every argument and result passes through a fence,
//! whose opaque zero is one more argument.

mod comment;
mod elementwise;

use crate::assemble::{identifier, input_name, output_name};
use crate::emit::{Code, Element, Fetched, words};
use crate::kernel::{Expr, Operand, Scalar, Statement, Variable};
use crate::schedule::may_be_infinite;
use crate::write;
use actlow_ir::target::Language;
use actlow_ir::{DType, Error, Graph, NodeId, Op, Program};
use smallvec::{SmallVec, smallvec};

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
                Op::Input(index) => self.receive(&arguments[index], id),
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

    /// The element that an argument holds. The caller may pass a constant of any type, which could
    /// settle a `where` and so join the arithmetic on its two sides.
    fn receive(&mut self, argument: &Passed, node: NodeId) -> Element {
        let mut own = argument.operands.clone();
        match argument.scalar() {
            Scalar::F32 => return smallvec![self.code.fence(own[0])],
            Scalar::Bool if !self.is_fenced => return own,
            Scalar::Bool => own[0] = self.code.select(own[0], 1, 0),
            Scalar::U32 => {}
        }
        let own = self.hidden(own);
        match argument.dtype {
            DType::I32 | DType::I64 => own,
            DType::Bool => smallvec![self.code.lt(0, own[0])],
            dtype => {
                let fetched = Fetched::alone(own[0]);
                self.code
                    .decode(dtype, &fetched, self.infinite[node.index()])
            }
        }
    }

    fn result(&mut self, name: String, node: NodeId, value: &Element) -> Passed {
        let mut result = self.passed(name, node);
        result.operands = match result.scalar() {
            Scalar::F32 => {
                let float = self.code.float(value[0]);
                smallvec![self.code.fence(float)]
            }
            Scalar::Bool => value.clone(),
            Scalar::U32 => {
                let encoded = self.code.encode(result.dtype, std::slice::from_ref(value));
                self.hidden(Element::from(&encoded[..]))
            }
        };
        result
    }

    fn hidden(&mut self, words: Element) -> Element {
        match self.is_fenced {
            true => words.iter().map(|&word| self.code.opaque(word)).collect(),
            false => words,
        }
    }
}

/// A compiler that keeps to the order written may know what the opaque zero is.
fn spell_out_zero(body: &mut [Statement]) {
    for statement in body {
        if let Statement::Let(_, zero @ Expr::Param(_)) = statement {
            *zero = Expr::Copy(Operand::U32(0));
        }
    }
}
