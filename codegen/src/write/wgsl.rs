//! The WebGPU Shading Language, with no extension but subgroups, and those only on request.

use super::structured::{self, COMPONENTS, Dialect, PREFIX, Snippet};
use super::{cannot_spell, lanes};
use crate::function::{Passed, Routine};
use crate::kernel::{Address, AtomicOp, Buffer, Expr, Kernel, Scalar, Scope, Statement, WordOp};
use actlow_ir::{DType, Error, Func};

const HELPERS: &[(&str, &str)] = &[
    (
        "pack",
        "\
// pack2x16float may round either way, so this rounds to nearest first.
fn actlow_pack(low: f32, high: f32) -> u32 {
    let bits = bitcast<vec2u>(vec2f(low, high));
    let odd = (bits >> vec2u(13u)) & vec2u(1u);
    return pack2x16float(bitcast<vec2f>((bits + odd + 0xfffu) & vec2u(0xffffe000u)));
}
",
    ),
    (
        "mul_high",
        "\
// The high word of a product, from its 16-bit halves.
fn actlow_mul_high(a: u32, b: u32) -> u32 {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}
",
    ),
];

const IN_WORKGROUP: &str = "    @builtin(local_invocation_index) thread_id: u32,
) {
";

/// WGSL does not say which invocations share a subgroup, so their numbers follow from that.
const IN_SUBGROUP: &str = "    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread_id = subgroup * lanes + lane;
";

pub(super) fn source(kernel: &Kernel) -> Result<String, Error> {
    let dialect = Wgsl {
        buffers: &kernel.buffers,
        prefix: PREFIX,
    };
    let body = structured::body(kernel, &dialect)?;
    let helpers = structured::helpers_for(&body, PREFIX, HELPERS);
    let field = |name| format!("    {name}: u32,\n");
    let fields: String = kernel.params.iter().map(field).collect();
    let place = |index: usize| {
        let binding = kernel.first_binding as usize + index;
        format!("@group({}) @binding({binding})", kernel.bind_group)
    };
    let buffer = |(index, buffer)| format!("{} {}", place(index), storage(buffer));
    let buffers: String = kernel.buffers.iter().enumerate().map(buffer).collect();
    let shared = match kernel.shared_words {
        0 => String::new(),
        words => format!("var<workgroup> shared_words: array<u32, {words}>;\n"),
    };
    // A layout that WebGPU derives from the text has only the bindings that the text mentions.
    let mention = match body.contains("params.") {
        true => "",
        false => "    _ = params;\n",
    };
    let (name, threads, params_place) = (&kernel.name, kernel.threads, place(kernel.buffers.len()));
    let (directive, numbering) = match lanes(kernel) {
        Some(_) => ("enable subgroups;\n\n", IN_SUBGROUP),
        None => ("", IN_WORKGROUP),
    };
    Ok(format!(
        "\
{directive}struct Params {{
{fields}}}

{buffers}{params_place} var<uniform> params: Params;
{shared}
{helpers}@compute @workgroup_size({threads})
fn {name}(
    @builtin(workgroup_id) group_id: vec3u,
{numbering}{mention}{body}}}
"
    ))
}

pub(super) fn function(routine: &Routine) -> Result<String, Error> {
    let name = &routine.name;
    let dialect = Wgsl {
        buffers: &[],
        prefix: name,
    };
    let operand = |argument: &Passed, nth: usize| match type_name(argument) {
        "i32" => format!("bitcast<u32>({})", argument.name),
        "vec2u" => format!("{}.{}", argument.name, COMPONENTS[nth]),
        _ => argument.name.clone(),
    };
    let (body, results) = structured::routine(routine, &dialect, operand)?;
    let joined = |(result, parts): (&Passed, &Vec<Snippet>)| match type_name(result) {
        "i32" => Snippet::call("bitcast<i32>", parts),
        "vec2u" => Snippet::call("vec2u", parts),
        _ => parts[0].clone(),
    };
    let values: Vec<_> = routine.results.iter().zip(&results).map(joined).collect();
    let declared = |passed: &Passed| format!("{}: {}", passed.name, type_name(passed));
    let arguments = routine.arguments.iter().map(declared);
    let zero = routine.takes_zero.then(|| "zero: u32".into());
    let arguments = arguments.chain(zero).collect::<Vec<_>>().join(", ");
    let (record, ty, value) = match &routine.results[..] {
        [only] => (String::new(), type_name(only).into(), values[0].clone()),
        all => {
            let field = |result| format!("    {},\n", declared(result));
            let (ty, fields) = (
                format!("{name}_results"),
                String::from_iter(all.iter().map(field)),
            );
            let value = Snippet::call(&ty, &values);
            (format!("struct {ty} {{\n{fields}}}\n\n"), ty, value)
        }
    };
    let body = format!("{body}    return {value};\n");
    let helpers = structured::helpers_for(&body, name, HELPERS);
    Ok(format!(
        "{record}{helpers}fn {name}({arguments}) -> {ty} {{\n{body}}}\n"
    ))
}

fn type_name(passed: &Passed) -> &'static str {
    match passed.dtype {
        _ if passed.as_bits => "u32",
        DType::I32 => "i32",
        DType::I64 => "vec2u",
        DType::Bool => "bool",
        _ => "f32",
    }
}

/// Inputs are writable too: WebGPU refuses one buffer bound both ways, and views share an arena.
fn storage(buffer: &Buffer) -> String {
    let element = match buffer.width {
        _ if buffer.atomic => "atomic<u32>",
        4 => "u32",
        8 => "vec2u",
        _ => "vec4u",
    };
    let name = &buffer.name;
    format!("var<storage, read_write> {name}: array<{element}>;\n")
}

struct Wgsl<'a> {
    buffers: &'a [Buffer],
    /// What the names of helpers start with.
    prefix: &'a str,
}

impl Wgsl<'_> {
    /// The element at an address, and whether it is atomic.
    fn place(&self, address: Address, index: &Snippet) -> (String, bool) {
        let buffer = &self.buffers[address.buffer];
        (format!("{}[{index}]", buffer.name), buffer.atomic)
    }
}

impl Dialect for Wgsl<'_> {
    fn declaration(&self, _: Scalar, _: usize, mutable: bool) -> String {
        if mutable { "var" } else { "let" }.into()
    }

    fn expression(&self, expr: &Expr, operands: &[Snippet]) -> Result<Option<Snippet>, Error> {
        Ok(Some(Snippet::atom(match (expr, operands) {
            (Expr::Float(Func::Rsqrt, _), [a]) => format!("inverseSqrt({a})"),
            (Expr::Select(..), [condition, a, b]) => format!("select({b}, {a}, {condition})"),
            (Expr::Word(WordOp::MulHigh, ..), [a, b]) => {
                format!("{}_mul_high({a}, {b})", self.prefix)
            }
            (Expr::ToBits(_), [a]) => format!("bitcast<u32>({a})"),
            (Expr::FromBits(_), [a]) => format!("bitcast<f32>({a})"),
            (Expr::ToFloat(_), [a]) => format!("f32({a})"),
            (Expr::ToInt(_), [a]) => format!("u32(i32({a}))"),
            (Expr::Unpack { high: false, .. }, [a]) => format!("unpack2x16float({a}).x"),
            (Expr::Unpack { high: true, .. }, [a]) => format!("unpack2x16float({a}).y"),
            (Expr::Pack(DType::F16, ..), [a, b]) => format!("{}_pack({a}, {b})", self.prefix),
            (Expr::Shuffle(_, mask), [a]) => format!("subgroupShuffleXor({a}, {mask}u)"),
            _ => return Ok(None),
        })))
    }

    fn load(&self, address: Address, index: &Snippet) -> String {
        match self.place(address, index) {
            (place, true) => format!("atomicLoad(&{place})"),
            (place, false) => place,
        }
    }

    fn store(&self, address: Address, index: &Snippet, words: &[Snippet]) -> String {
        match (self.place(address, index), words) {
            ((place, true), _) => format!("atomicStore(&{place}, {});", words[0]),
            ((place, _), [word]) => format!("{place} = {word};"),
            ((place, _), _) => {
                let vector = Snippet::last_call(format!("vec{}u", words.len()), words);
                format!("{place} = {vector};")
            }
        }
    }

    /// A function cannot take a pointer to storage, so the loop is written in place.
    fn atomic(&self, op: AtomicOp, address: Address, index: &Snippet, value: &Snippet) -> String {
        let ((place, _), term) = (self.place(address, index), value.nested());
        match op {
            AtomicOp::Min => format!("atomicMin(&{place}, {value})"),
            AtomicOp::AddFloat => format!(
                "\
loop {{
    let seen = atomicLoad(&{place});
    let sum = bitcast<u32>(bitcast<f32>(seen) + {term});
    if atomicCompareExchangeWeak(&{place}, seen, sum).exchanged {{ break; }}
}}"
            ),
        }
    }

    fn synchronised(&self, statement: &Statement, operands: &[Snippet]) -> Result<String, Error> {
        match (statement, operands) {
            (Statement::Barrier(Scope::Group), _) => Ok("workgroupBarrier();".into()),
            (Statement::StoreBits { address, .. }, [index, mask, bits]) => {
                let ((place, _), mask) = (self.place(*address, index), mask.nested());
                Ok(format!(
                    "atomicAnd(&{place}, ~{mask});\natomicOr(&{place}, {bits});"
                ))
            }
            _ => Err(cannot_spell("WGSL", statement)),
        }
    }
}
