//! The Metal Shading Language.

use super::cannot_spell;
use super::structured::{self, COMPONENTS, Dialect, PREFIX, Snippet};
use crate::function::{Passed, Routine};
use crate::kernel::{Address, AtomicOp, Buffer, Expr, Kernel, Scalar, Scope, Statement, WordOp};
use crate::manifest::Access;
use actlow_ir::{DType, Error, Func, Target};

/// They come before the `#include`, so that they cover the library's inline functions too.
const SAFE_MATH: &str = "\
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
";

/// Metal's own `max`, `min` and `sign` drop a NaN, and its atomic floats need version 3.
const HELPERS: &[(&str, &str)] = &[
    (
        "add",
        "\
static void actlow_add(device atomic_uint* word, float term) {
    uint seen = atomic_load_explicit(word, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(
        word, &seen, as_type<uint>(as_type<float>(seen) + term),
        memory_order_relaxed, memory_order_relaxed)) {}
}
",
    ),
    (
        "maximum",
        "static float actlow_maximum(float a, float b) { return a > b || a != a ? a : b; }\n",
    ),
    (
        "minimum",
        "static float actlow_minimum(float a, float b) { return a < b || a != a ? a : b; }\n",
    ),
    (
        "sign",
        "static float actlow_sign(float a) { return a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : a; }\n",
    ),
];

/// The safe-math pragma came with 3.2, and shuffles reached iOS with 2.3.
pub(super) fn version(precise: bool) -> &'static str {
    if precise { "3.2" } else { "2.3" }
}

pub(super) fn source(kernel: &Kernel, target: &Target, precise: bool) -> Result<String, Error> {
    let pragmas = if precise { SAFE_MATH } else { "" };
    let dialect = Msl {
        buffers: &kernel.buffers,
        prefix: PREFIX,
        target,
        precise,
    };
    let body = structured::body(kernel, &dialect)?;
    let helpers = structured::helpers_for(&body, PREFIX, HELPERS);
    let field = |name| format!("    uint {name};\n");
    let fields: String = kernel.params.iter().map(field).collect();
    let shared = match kernel.shared_words {
        0 => String::new(),
        words => format!("    threadgroup uint shared_words[{words}];\n"),
    };
    let (name, threads) = (&kernel.name, kernel.threads);
    let buffers = buffers(kernel);
    let params_index = kernel.first_binding as usize + kernel.buffers.len();
    Ok(format!(
        "\
{pragmas}#include <metal_stdlib>
using namespace metal;

struct Params {{
{fields}}};

{helpers}[[max_total_threads_per_threadgroup({threads})]]
kernel void {name}(
{buffers}    constant Params& params [[buffer({params_index})]],
    uint3 group_id [[threadgroup_position_in_grid]],
    uint thread_id [[thread_index_in_threadgroup]]
) {{
{shared}{body}}}
"
    ))
}

/// Pragmas and `using` stay inside the braces, where they change nothing of the file around.
pub(super) fn function(routine: &Routine, target: &Target, precise: bool) -> Result<String, Error> {
    let (name, pragmas) = (&routine.name, if precise { SAFE_MATH } else { "" });
    let dialect = Msl {
        buffers: &[],
        prefix: name,
        target,
        precise,
    };
    let (body, results) = structured::routine(routine, &dialect, operand)?;
    let declared = |passed: &Passed| format!("{} {}", type_name(passed), passed.name);
    let arguments = routine.arguments.iter().map(declared);
    let zero = routine.takes_zero.then(|| "uint zero".into());
    let arguments = arguments.chain(zero).collect::<Vec<_>>().join(", ");
    let values = routine.results.iter().zip(&results);
    let values: Vec<_> = values
        .map(|(result, parts)| joined(result, parts))
        .collect();
    let (record, ty, value) = match &routine.results[..] {
        [only] => (String::new(), type_name(only).into(), values.concat()),
        all => {
            let field = |result| format!("    {};\n", declared(result));
            let (ty, fields) = (
                format!("{name}_results"),
                String::from_iter(all.iter().map(field)),
            );
            let record = format!("struct {ty} {{\n{fields}}};\n\n");
            (record, ty, format!("{{{}}}", values.join(", ")))
        }
    };
    let body = format!("{body}    return {value};\n");
    let helpers = structured::helpers_for(&body, name, HELPERS)
        .replace("{ return", &format!("{{\n{pragmas}    return"))
        .replace("; }", ";\n}");
    Ok(format!(
        "\
{record}{helpers}static inline {ty} {name}({arguments}) {{
{pragmas}    using namespace metal;
{body}}}
"
    ))
}

fn type_name(passed: &Passed) -> &'static str {
    match passed.dtype {
        _ if passed.as_bits => "uint",
        DType::F16 => "half",
        DType::Bf16 => "bfloat",
        DType::I32 => "int",
        DType::I64 => "long",
        DType::Bool => "bool",
        _ => "float",
    }
}

/// The `nth` operand of an argument.
fn operand(argument: &Passed, nth: usize) -> String {
    let name = &argument.name;
    match type_name(argument) {
        "half" | "bfloat" => format!("uint(as_type<ushort>({name}))"),
        "int" => format!("uint({name})"),
        "long" => format!("as_type<uint2>({name}).{}", COMPONENTS[nth]),
        _ => name.clone(),
    }
}

/// A result, from its operands.
fn joined(result: &Passed, parts: &[Snippet]) -> String {
    match type_name(result) {
        ty @ ("half" | "bfloat") => format!("as_type<{ty}>(ushort({}))", parts[0]),
        "int" => format!("int({})", parts[0]),
        "long" => format!("as_type<long>({})", Snippet::call("uint2", parts)),
        _ => parts[0].to_string(),
    }
}

fn buffers(kernel: &Kernel) -> String {
    let buffers = (kernel.first_binding..).zip(&kernel.buffers);
    buffers
        .map(|(index, buffer)| {
            let pointer = match buffer.atomic {
                true => "device atomic_uint*".into(),
                false => pointer(buffer.access, buffer.width),
            };
            format!("    {pointer} {} [[buffer({index})]],\n", buffer.name)
        })
        .collect()
}

fn pointer(access: Access, width: u32) -> String {
    match access {
        Access::Read => format!("device const {}*", element(width)),
        Access::Write => format!("device {}*", element(width)),
    }
}

/// The unsigned type of this many bytes.
fn element(width: u32) -> &'static str {
    match width {
        1 => "uchar",
        2 => "ushort",
        4 => "uint",
        8 => "uint2",
        _ => "uint4",
    }
}

struct Msl<'a> {
    buffers: &'a [Buffer],
    /// What the names of helpers start with.
    prefix: &'a str,
    precise: bool,
    target: &'a Target,
}

impl Msl<'_> {
    /// Each call names its namespace, so that the host's choice of functions changes nothing.
    fn float(&self, func: Func, operands: &[Snippet]) -> Option<Snippet> {
        use Func::*;
        let name = func.name();
        let function = match (func, self.precise) {
            (Add | Sub | Mul | Neg | Lt | Le | Eq | Ne, _) => return None,
            (Div | Recip | Max | Min | Sign | Abs | Floor | Fma, false) => return None,
            (Max | Min | Sign, true) => format!("{}_{name}", self.prefix),
            (Recip, true) => {
                return self.float(Div, &[Snippet::atom("1.0f"), operands[0].clone()]);
            }
            (Div, true) => "precise::divide".into(),
            (Abs | Floor | Fma, true) => format!("precise::{name}"),
            _ if self.target.builtin(func).is_some_and(|it| it.precise) => {
                format!("precise::{name}")
            }
            _ => format!("fast::{name}"),
        };
        Some(Snippet::call(function, operands))
    }
}

impl Dialect for Msl<'_> {
    fn declaration(&self, ty: Scalar, count: usize, _mutable: bool) -> String {
        let name = match ty {
            Scalar::Bool => "bool",
            Scalar::U32 => element(4 * count as u32),
            Scalar::F32 => "float",
        };
        name.into()
    }

    fn expression(&self, expr: &Expr, operands: &[Snippet]) -> Result<Option<Snippet>, Error> {
        Ok(Some(Snippet::atom(match (expr, operands) {
            (Expr::Float(func, _), _) => return Ok(self.float(*func, operands)),
            (Expr::Select(..), [condition, a, b]) => {
                let [condition, a, b] = [condition, a, b].map(Snippet::nested);
                return Ok(Some(Snippet::compound(format!("{condition} ? {a} : {b}"))));
            }
            (Expr::Word(WordOp::MulHigh, ..), [a, b]) => format!("mulhi({a}, {b})"),
            (Expr::ToBits(_), [a]) => format!("as_type<uint>({a})"),
            (Expr::FromBits(_), [a]) => format!("as_type<float>({a})"),
            (Expr::ToFloat(_), [a]) => format!("float({a})"),
            (Expr::ToInt(_), [a]) => format!("uint(int({a}))"),
            (Expr::Unpack { high: false, .. }, [a]) => format!("float(as_type<half2>({a}).x)"),
            (Expr::Unpack { high: true, .. }, [a]) => format!("float(as_type<half2>({a}).y)"),
            (Expr::Pack(DType::F16, ..), [a, b]) => {
                format!("as_type<uint>(half2(half({a}), half({b})))")
            }
            (Expr::Shuffle(_, mask), [a]) => format!("simd_shuffle_xor({a}, {mask})"),
            _ => return Ok(None),
        })))
    }

    fn load(&self, address: Address, index: &Snippet) -> String {
        let buffer = &self.buffers[address.buffer];
        if address.width == buffer.width {
            return format!("{}[{index}]", buffer.name);
        }
        let pointer = pointer(buffer.access, address.width);
        format!("reinterpret_cast<{pointer}>({})[{index}]", buffer.name)
    }

    fn store(&self, address: Address, index: &Snippet, words: &[Snippet]) -> String {
        let place = self.load(address, index);
        match address.width {
            4 => format!("{place} = {};", words[0]),
            width => format!("{place} = {};", Snippet::last_call(element(width), words)),
        }
    }

    fn atomic(&self, op: AtomicOp, address: Address, index: &Snippet, value: &Snippet) -> String {
        let place = self.load(address, index);
        match op {
            AtomicOp::Min => {
                format!("atomic_fetch_min_explicit(&{place}, {value}, memory_order_relaxed)")
            }
            AtomicOp::AddFloat => format!("actlow_add(&{place}, {value})"),
        }
    }

    fn synchronised(&self, statement: &Statement, _: &[Snippet]) -> Result<String, Error> {
        match statement {
            Statement::Barrier(Scope::Group) => {
                Ok("threadgroup_barrier(mem_flags::mem_threadgroup);".into())
            }
            _ => Err(cannot_spell("MSL", statement)),
        }
    }
}
