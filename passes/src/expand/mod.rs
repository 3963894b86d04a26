//! Turns a graph into a program that uses only what its target has.
//!
//! The expansions that [`lowered`] chooses keep one contract. Given finite operands inside a
//! function's domain, and a result that fits `f32`, nothing faults under any behaviour that the
//! target permits, and the result is within a few units in the last place for each unit of its
//! condition number. A NaN passes through. A result that is too large still overflows, and an
//! operand outside the domain still faults. Clamps and slow paths that the operand's range makes
//! needless are left out.
//!
//! `expander` has the table from functions to expansions, which are filed by family. `lowering`,
//! `exponent` and `demand` make the choices that look at more than one node.

mod arithmetic;
#[rustfmt::skip]
mod coefficients;
mod compare;
mod constants;
mod demand;
mod error_function;
mod expander;
mod exponent;
mod exponential;
mod logarithm;
mod lowering;
mod pair;
mod power;
#[cfg(test)]
mod tests;
mod trigonometric;

use actlow_ir::{
    Builder, DType, Error, Func, Graph, Interval, Node, NodeId, Op, Program, Target, Value,
};
use constants::Constants;
use demand::Demand;
use expander::{Expander, Ranged};
use lowering::Lowering;

/// The graph op by op, in its own types and with the target's built-ins. Only a function that the
/// target lacks is expanded.
pub fn as_written(graph: &Graph, target: &Target) -> Result<Program, Error> {
    let builder = Builder::new();
    let literals = Constants::of_literals(graph);
    let expander = Expander {
        target,
        demand: Demand::Single,
    };
    rebuild(graph, target, &builder, |id, node, built| {
        // What is left of a literal's type, such as `sqrt(-1)`, is computed at run time.
        let dtype = if node.ty.dtype == DType::F64 {
            DType::F32
        } else {
            node.ty.dtype
        };
        if let Some(constant) = literals.build(&builder, id, dtype) {
            return constant;
        }
        let args = built.operands(node);
        match node.op {
            Op::Map(Func::Keep) if dtype.is_float() => args[0].fence(),
            Op::Map(Func::Keep) => args[0],
            Op::Map(func) if target.builtin(func).is_none() => {
                // Rounding in a narrow type can take a value far outside its real range.
                let widened = args.iter().map(|arg| arg.cast(DType::F32));
                let args: Vec<_> = widened.map(|arg| Ranged::new(arg, Interval::ALL)).collect();
                expander.apply(func, &args).cast(dtype)
            }
            _ => builder.copy(node, &args),
        }
    })
}

/// The graph in `f32`, between a cast of each 16-bit input and output, with an accurate and
/// fault-free expansion for every function. Its intermediate values are expected to fit `f32`.
pub fn lowered(graph: &Graph, target: &Target) -> Result<Program, Error> {
    let builder = Builder::new();
    let lowering = Lowering::new(graph, target, &builder);
    rebuild(graph, target, &builder, |id, _, built| {
        lowering.node(id, built)
    })
}

/// The value that stands for each live node so far.
struct Built<'b>(Vec<Option<Value<'b>>>);

impl<'b> Built<'b> {
    fn get(&self, id: NodeId) -> Value<'b> {
        self.0[id.index()].expect("operands come before their users")
    }

    fn operands(&self, node: &Node) -> Vec<Value<'b>> {
        node.args.iter().map(|&arg| self.get(arg)).collect()
    }
}

/// Builds a program with the inputs, outputs, names and origins of `graph`.
fn rebuild<'b>(
    graph: &Graph,
    target: &Target,
    builder: &'b Builder,
    translate: impl Fn(NodeId, &Node, &Built<'b>) -> Value<'b>,
) -> Result<Program, Error> {
    builder.declare_inputs_of(graph);
    let mut built = Built(vec![None; graph.nodes().len()]);
    for (id, node) in graph.live() {
        builder.at(node.origin);
        let value = translate(id, node, &built);
        if let Some(name) = graph.name(id) {
            builder.name(name, value);
        }
        built.0[id.index()] = Some(value);
    }
    for output in graph.outputs() {
        let node = &graph[output.node];
        builder.at(node.origin);
        builder.output(&output.name, built.get(output.node).cast(node.ty.dtype));
    }
    Program::new(builder.finish()?, target.clone())
}
