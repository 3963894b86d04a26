//! A toy compiler hands its nodes to actlow, gets findings under its own ids, and writes its own
//! code, which is C, from the proved program.
//!
//!     cargo run --example toy_compiler

use actlow::ops::{Func, Op};
use actlow::{Builder, DType, Error, Graph, Operand, Target, Type, Value, Verdict};

/// The toy's own IR. A node's id is its position, and the last node is the result.
enum Toy {
    Argument,
    Number(f64),
    Add(usize, usize),
    Call(&'static str, usize),
}

/// `log(exp(x) + 1)`
const SOFTPLUS: &[Toy] = &[
    Toy::Argument,
    Toy::Call("exp", 0),
    Toy::Number(1.0),
    Toy::Add(1, 2),
    Toy::Call("log", 3),
];

fn main() -> Result<(), Error> {
    print!("{}", compile()?);
    Ok(())
}

pub(crate) fn compile() -> Result<String, Error> {
    // C without fast math keeps to this model: IEEE 754 arithmetic, and functions within 4 ULP.
    let target = Target::metal_safe();
    let graph = hand_over(SOFTPLUS)?;
    let mut code = String::new();
    for finding in actlow::check(&graph, &target)?.findings {
        if let (Some(id), Some(witness)) = (finding.origin.id, finding.witness) {
            code += &format!(
                "// As written, node {id} has an {}: {witness}\n",
                finding.kind
            );
        }
    }
    let lowered = actlow::lower(&graph, &target)?;
    if lowered.report.verdict != Verdict::Proved {
        return Err(Error::new("there is no proof"));
    }
    Ok(code + &write_c(lowered.program())?)
}

fn hand_over(nodes: &[Toy]) -> Result<Graph, Error> {
    let builder = Builder::new();
    let mut values: Vec<Value> = Vec::new();
    for (id, node) in (0_u64..).zip(nodes) {
        builder.at(id);
        values.push(match *node {
            Toy::Argument => builder.input("x", Type::scalar(DType::F32)),
            Toy::Number(number) => number.into_value(&builder),
            Toy::Add(a, b) => values[a] + values[b],
            Toy::Call(name, a) => values[a].call(name, []),
        });
    }
    builder.output("y", values[nodes.len() - 1]);
    builder.finish()
}

/// One statement for each op. Any op that it does not know is an error, never a guess.
fn write_c(program: &Graph) -> Result<String, Error> {
    let mut code = String::from("#include <math.h>\n\nfloat softplus(float x) {\n");
    for (id, node) in program.live() {
        let args: Vec<_> = (node.args().iter().map(|arg| format!("v{}", arg.index()))).collect();
        let value = match (&node.op, &args[..]) {
            (Op::Input(_), _) => Some("x".into()),
            (Op::Const(number), _) => Some(format!("{:?}f", number.to_f64() as f32)),
            (&Op::Map(func), args) => spell(func, args),
            _ => None,
        };
        let unknown = || Error::new(format!("no C for `{}`", node.op.name())).at(node.origin);
        let ty = if node.ty.dtype == DType::Bool {
            "int"
        } else {
            "float"
        };
        code += &format!(
            "    {ty} v{} = {};\n",
            id.index(),
            value.ok_or_else(unknown)?
        );
    }
    Ok(code + &format!("    return v{};\n}}\n", program.outputs()[0].node.index()))
}

fn spell(func: Func, args: &[String]) -> Option<String> {
    use Func::*;
    Some(match (func, args) {
        (Neg, [a]) => format!("-{a}"),
        (Recip, [a]) => format!("1.0f / {a}"),
        (Add, [a, b]) => format!("{a} + {b}"),
        (Sub, [a, b]) => format!("{a} - {b}"),
        (Mul, [a, b]) => format!("{a} * {b}"),
        (Div, [a, b]) => format!("{a} / {b}"),
        (Lt, [a, b]) => format!("{a} < {b}"),
        (Le, [a, b]) => format!("{a} <= {b}"),
        (Eq, [a, b]) => format!("{a} == {b}"),
        (Select, [holds, a, b]) => format!("{holds} ? {a} : {b}"),
        (Abs, [a]) => format!("fabsf({a})"),
        (Max, [a, b]) => format!("fmaxf({a}, {b})"),
        (Min, [a, b]) => format!("fminf({a}, {b})"),
        (Exp | Exp2 | Log | Log2 | Fma, _) => format!("{}f({})", func.name(), args.join(", ")),
        _ => return None,
    })
}
