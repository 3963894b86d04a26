//! The WebGPU Shading Language, with no extension but subgroups, and those only on request.

use super::structured::{self, Code, Dialect};
use super::{cannot_spell, lanes};
use crate::kernel::{Address, AtomicOp, Buffer, Expr, Kernel, Scalar, Scope, Statement, WordOp};
use actlow_ir::{DType, Error, Func};

const HELPERS: &[(&str, &str)] = &[
    (
        "actlow_pack",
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
        "actlow_mul_high",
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
    let body = structured::body(kernel, &Wgsl { kernel })?;
    let helpers = structured::helpers_for(&body, HELPERS);
    let field = |name| format!("    {name}: u32,\n");
    let fields: String = kernel.params.iter().map(field).collect();
    let buffers: String = kernel.buffers.iter().enumerate().map(binding).collect();
    let shared = match kernel.shared_words {
        0 => String::new(),
        words => format!("var<workgroup> shared_words: array<u32, {words}>;\n"),
    };
    // A layout that WebGPU derives from the text has only the bindings that the text mentions.
    let mention = match body.contains("params.") {
        true => "",
        false => "    _ = params;\n",
    };
    let (name, threads, params_index) = (&kernel.name, kernel.threads, kernel.buffers.len());
    let (directive, numbering) = match lanes(kernel) {
        Some(_) => ("enable subgroups;\n\n", IN_SUBGROUP),
        None => ("", IN_WORKGROUP),
    };
    Ok(format!(
        "\
{directive}struct Params {{
{fields}}}

{buffers}@group(0) @binding({params_index}) var<uniform> params: Params;
{shared}
{helpers}@compute @workgroup_size({threads})
fn {name}(
    @builtin(workgroup_id) group_id: vec3u,
{numbering}{mention}{body}}}
"
    ))
}

/// Inputs are writable too: WebGPU refuses one buffer bound both ways, and views share an arena.
fn binding((index, buffer): (usize, &Buffer)) -> String {
    let element = match buffer.width {
        _ if buffer.atomic => "atomic<u32>",
        4 => "u32",
        8 => "vec2u",
        _ => "vec4u",
    };
    let name = &buffer.name;
    format!("@group(0) @binding({index}) var<storage, read_write> {name}: array<{element}>;\n")
}

struct Wgsl<'a> {
    kernel: &'a Kernel,
}

impl Wgsl<'_> {
    /// The element at an address, and whether it is atomic.
    fn place(&self, address: Address, index: &Code) -> (String, bool) {
        let buffer = &self.kernel.buffers[address.buffer];
        (format!("{}[{index}]", buffer.name), buffer.atomic)
    }
}

impl Dialect for Wgsl<'_> {
    fn declaration(&self, _: Scalar, _: usize, mutable: bool) -> String {
        if mutable { "var" } else { "let" }.into()
    }

    fn expression(&self, expr: &Expr, operands: &[Code]) -> Result<Option<Code>, Error> {
        Ok(Some(Code::atom(match (expr, operands) {
            (Expr::Float(Func::Rsqrt, _), [a]) => format!("inverseSqrt({a})"),
            (Expr::Select(..), [condition, a, b]) => format!("select({b}, {a}, {condition})"),
            (Expr::Word(WordOp::MulHigh, ..), [a, b]) => format!("actlow_mul_high({a}, {b})"),
            (Expr::ToBits(_), [a]) => format!("bitcast<u32>({a})"),
            (Expr::FromBits(_), [a]) => format!("bitcast<f32>({a})"),
            (Expr::ToFloat(_), [a]) => format!("f32({a})"),
            (Expr::ToInt(_), [a]) => format!("u32(i32({a}))"),
            (Expr::Unpack { high: false, .. }, [a]) => format!("unpack2x16float({a}).x"),
            (Expr::Unpack { high: true, .. }, [a]) => format!("unpack2x16float({a}).y"),
            (Expr::Pack(DType::F16, ..), [a, b]) => format!("actlow_pack({a}, {b})"),
            (Expr::Shuffle(_, mask), [a]) => format!("subgroupShuffleXor({a}, {mask}u)"),
            _ => return Ok(None),
        })))
    }

    fn load(&self, address: Address, index: &Code) -> String {
        match self.place(address, index) {
            (place, true) => format!("atomicLoad(&{place})"),
            (place, false) => place,
        }
    }

    fn store(&self, address: Address, index: &Code, words: &[Code]) -> String {
        match (self.place(address, index), words) {
            ((place, true), _) => format!("atomicStore(&{place}, {});", words[0]),
            ((place, _), [word]) => format!("{place} = {word};"),
            ((place, _), _) => {
                let vector = Code::last_call(format!("vec{}u", words.len()), words);
                format!("{place} = {vector};")
            }
        }
    }

    /// A function cannot take a pointer to storage, so the loop is written in place.
    fn atomic(&self, op: AtomicOp, address: Address, index: &Code, value: &Code) -> String {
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

    fn synchronised(&self, statement: &Statement, operands: &[Code]) -> Result<String, Error> {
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
