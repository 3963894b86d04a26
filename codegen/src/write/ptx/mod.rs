//! NVIDIA's PTX. Every rounding mode is explicit, which forbids the assembler to fuse.

/// Adds an instruction.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {
        $printer.instruction(format_args!($($format)*))
    };
}

mod function;
mod isa;

pub(super) use function::function;
pub(super) use isa::Isa;

use super::{cannot_spell, word_literal};
use crate::kernel::{
    Address, AtomicOp, Expr, Kernel, Operand, Scalar, Scope, Statement, Var, Variable,
};
use actlow_ir::{DType, Error, Func};
use std::fmt::{self, Write};

pub(super) fn source(kernel: &Kernel, isa: Isa) -> Result<String, Error> {
    let mut printer = Printer::new(&kernel.variables, &kernel.params, isa);
    printer.prologue(kernel);
    printer.block(&kernel.body)?;

    let Isa { arch, version } = isa;
    let (head, mut declarations, body) = (head(kernel), printer.declarations(), printer.text);
    if let words @ 1.. = kernel.shared_words {
        declarations += &format!("    .shared .align 16 .b32 shared_words[{words}];\n");
    }
    Ok(format!(
        "\
.version {version}
.target sm_{arch}
.address_size 64

{head}{{
{declarations}
{body}    ret;
}}
"
    ))
}

fn head(kernel: &Kernel) -> String {
    let buffers = kernel.buffers.iter().map(|buffer| ("u64", &buffer.name));
    let params = kernel.params.iter().map(|name| ("u32", name));
    let all = buffers.chain(params);
    let all: Vec<_> = all
        .map(|(ty, name)| format!("    .param .{ty} {name}"))
        .collect();
    let (name, all, threads) = (&kernel.name, all.join(",\n"), kernel.threads);
    let cluster = match kernel.cluster {
        1 => String::new(),
        groups => format!(".explicitcluster\n.reqnctapercluster {groups}, 1, 1\n"),
    };
    // Unless it is told how many blocks are enough, ptxas may spill to fit more of them. The
    // largest block has no registers to gain by that, and spills less without it.
    let blocks = kernel
        .registers
        .map_or(1, |each| (1 << 16) / (threads * each.next_multiple_of(32)));
    let occupancy = match threads {
        ..=512 => format!(".minnctapersm {}\n", blocks.max(1)),
        _ => String::new(),
    };
    format!(".visible .entry {name}(\n{all}\n)\n.reqntid {threads}, 1, 1\n{occupancy}{cluster}")
}

/// A kind of register.
#[derive(Clone, Copy)]
enum Class {
    Predicate,
    Half,
    Word,
    Float,
    Pointer,
}

impl Class {
    const ALL: [Self; 5] = [
        Self::Predicate,
        Self::Half,
        Self::Word,
        Self::Float,
        Self::Pointer,
    ];

    fn of(ty: Scalar) -> Self {
        match ty {
            Scalar::Bool => Self::Predicate,
            Scalar::U32 => Self::Word,
            Scalar::F32 => Self::Float,
        }
    }

    fn ty(self) -> &'static str {
        ["pred", "b16", "b32", "f32", "b64"][self as usize]
    }

    fn prefix(self) -> &'static str {
        ["%p", "%h", "%r", "%f", "%rd"][self as usize]
    }
}

struct Printer<'a> {
    variables: &'a [Variable],
    params: &'a [String],
    arch: u32,
    names: Vec<String>,
    /// The registers used so far in each class.
    registers: [usize; Class::ALL.len()],
    labels: usize,
    /// The register that points to each buffer.
    bases: Vec<String>,
    /// The floats of the next instruction in decimal, for its comment.
    constants: Vec<String>,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(variables: &'a [Variable], params: &'a [String], isa: Isa) -> Self {
        Self {
            variables,
            params,
            arch: isa.arch,
            names: vec![String::new(); variables.len()],
            registers: [0; Class::ALL.len()],
            labels: 0,
            bases: Vec::new(),
            constants: Vec::new(),
            text: String::new(),
        }
    }

    fn prologue(&mut self, kernel: &Kernel) {
        for buffer in &kernel.buffers {
            let base = self.register(Class::Pointer);
            emit!(self, "ld.param.u64 {base}, [{}]", buffer.name);
            emit!(self, "cvta.to.global.u64 {base}, {base}");
            self.bases.push(base);
        }
    }

    fn declarations(&self) -> String {
        let used = Class::ALL.into_iter().zip(self.registers);
        used.filter(|&(_, count)| count > 0)
            .map(|(class, count)| {
                format!("    .reg .{} {}<{count}>;\n", class.ty(), class.prefix())
            })
            .collect()
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Error> {
        block.iter().try_for_each(|each| self.statement(each))
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Error> {
        match statement {
            Statement::Let(var, expr) => self.define(*var, expr)?,
            Statement::Set(var, value) => {
                let (name, value) = (self.operand(Operand::Var(*var)), self.operand(*value));
                let ty = Class::of(self.variables[var.index()].ty).ty();
                emit!(self, "mov.{ty} {name}, {value}");
            }
            Statement::Load(vars, address) => {
                let (ty, place) = self.global(*address);
                let words = vector(vars.iter().map(|&var| self.declare(var)).collect());
                emit!(self, "ld.global.{ty} {words}, [{place}]");
            }
            Statement::Store(address, words) => {
                let (ty, place) = self.global(*address);
                let words = vector(words.iter().map(|&word| self.operand(word)).collect());
                emit!(self, "st.global.{ty} [{place}], {words}");
            }
            &Statement::Atomic {
                op,
                address,
                value,
                previous,
            } => self.atomic(op, address, value, previous),
            Statement::Share { index, value } => {
                let (index, value) = (self.operand(*index), self.operand(*value));
                let place = self.shared(&index);
                emit!(self, "st.shared.b32 [{place}], {value}");
            }
            Statement::Barrier(Scope::Group) => emit!(self, "bar.sync 0"),
            Statement::Barrier(Scope::Cluster) => {
                emit!(self, "barrier.cluster.arrive");
                emit!(self, "barrier.cluster.wait");
            }
            Statement::If(condition, body) => {
                let (condition, end) = (self.operand(*condition), self.label());
                emit!(self, "@!{condition} bra {end}");
                self.block(body)?;
                self.place(&end);
            }
            Statement::For {
                counter,
                count,
                body,
            } => self.repeat(*counter, *count, body)?,
            Statement::StoreBits { .. } => return Err(cannot_spell("PTX", statement)),
        }
        Ok(())
    }

    fn atomic(&mut self, op: AtomicOp, address: Address, value: Operand, previous: Option<Var>) {
        let ((_, place), value) = (self.global(address), self.operand(value));
        let change = match op {
            AtomicOp::Min => "min.u32",
            AtomicOp::AddFloat => "add.f32",
        };
        match previous.map(|var| self.declare(var)) {
            Some(word) => emit!(self, "atom.global.{change} {word}, [{place}], {value}"),
            None => emit!(self, "red.global.{change} [{place}], {value}"),
        }
    }

    fn repeat(&mut self, counter: Var, count: Operand, body: &[Statement]) -> Result<(), Error> {
        let (counter, count) = (self.declare(counter), self.operand(count));
        let (start, end, more) = (self.label(), self.label(), self.register(Class::Predicate));
        emit!(self, "mov.b32 {counter}, 0");
        self.place(&start);
        emit!(self, "setp.lt.u32 {more}, {counter}, {count}");
        emit!(self, "@!{more} bra {end}");
        self.block(body)?;
        emit!(self, "add.u32 {counter}, {counter}, 1");
        emit!(self, "bra {start}");
        self.place(&end);
        Ok(())
    }

    fn define(&mut self, var: Var, expr: &Expr) -> Result<(), Error> {
        let operands = expr.operands().into_iter();
        let operands: Vec<_> = operands.map(|operand| self.operand(operand)).collect();
        let (result, ty) = (
            self.declare(var),
            Class::of(self.variables[var.index()].ty).ty(),
        );
        let all = operands.join(", ");
        match (expr, &operands[..]) {
            _ if let Some(opcode) = isa::opcode(expr, self.arch) => {
                emit!(self, "{opcode} {result}, {all}");
            }
            (Expr::Copy(_), _) => emit!(self, "mov.{ty} {result}, {all}"),
            (Expr::Param(index), _) => {
                let params = self.params;
                emit!(self, "ld.param.u32 {result}, [{}]", params[*index]);
            }
            (Expr::Thread, _) => emit!(self, "mov.u32 {result}, %tid.x"),
            (Expr::Group(0), _) => emit!(self, "mov.u32 {result}, %ctaid.x"),
            (Expr::Group(1), _) => emit!(self, "mov.u32 {result}, %ctaid.y"),
            (Expr::Select(..), [condition, a, b]) => {
                emit!(self, "selp.{ty} {result}, {a}, {b}, {condition}");
            }
            (Expr::Float(Func::Sign, _), [a]) => self.sign(&result, a),
            (Expr::Float(Func::Max, _), _) => self.propagating("max", &result, &all),
            (Expr::Float(Func::Min, _), _) => self.propagating("min", &result, &all),
            (Expr::Unpack { high, .. }, [word]) => self.unpack(&result, word, *high),
            (Expr::Pack(dtype, ..), [low, high]) if self.arch >= 80 => {
                emit!(self, "cvt.rn.{dtype}x2.f32 {result}, {high}, {low}");
            }
            (Expr::Pack(DType::F16, ..), [low, high]) => self.pack_singly(&result, [low, high]),
            (Expr::Shuffle(_, mask), [a]) => {
                emit!(
                    self,
                    "shfl.sync.bfly.b32 {result}, {a}, {mask}, 31, 0xffffffff"
                );
            }
            (Expr::Shared(_), [index]) => {
                let place = self.shared(index);
                emit!(self, "ld.shared.b32 {result}, [{place}]");
            }
            (Expr::Remote { .. }, [rank, index]) => {
                let place = self.shared(index);
                emit!(self, "mapa.shared::cluster.u32 {place}, {place}, {rank}");
                emit!(self, "ld.shared::cluster.b32 {result}, [{place}]");
            }
            _ => return Err(cannot_spell("PTX", expr)),
        }
        Ok(())
    }

    /// `setp.ne` is false for NaN as for zero, so both are their own sign.
    fn sign(&mut self, result: &str, value: &str) {
        let is_signed = self.register(Class::Predicate);
        emit!(self, "setp.ne.f32 {is_signed}, {value}, 0f00000000");
        emit!(self, "copysign.f32 {result}, {value}, 0f3F800000");
        emit!(self, "selp.f32 {result}, {result}, {value}, {is_signed}");
    }

    /// `max.NaN` or `min.NaN` where the architecture lacks them.
    fn propagating(&mut self, name: &str, result: &str, operands: &str) {
        let has_nan = self.register(Class::Predicate);
        emit!(self, "setp.nan.f32 {has_nan}, {operands}");
        emit!(self, "{name}.f32 {result}, {operands}");
        emit!(self, "selp.f32 {result}, 0f7FFFFFFF, {result}, {has_nan}");
    }

    fn unpack(&mut self, result: &str, word: &str, high: bool) {
        let halves = [self.register(Class::Half), self.register(Class::Half)];
        emit!(self, "mov.b32 {{{}}}, {word}", halves.join(", "));
        emit!(self, "cvt.f32.f16 {result}, {}", halves[usize::from(high)]);
    }

    fn pack_singly(&mut self, result: &str, values: [&str; 2]) {
        let [low, high] = values.map(|value| {
            let half = self.register(Class::Half);
            emit!(self, "cvt.rn.f16.f32 {half}, {value}");
            half
        });
        emit!(self, "mov.b32 {result}, {{{low}, {high}}}");
    }

    /// The type of an access to global memory, and its 64-bit address.
    fn global(&mut self, address: Address) -> (&'static str, String) {
        let (index, width) = (self.operand(address.index), address.width);
        let (place, base) = (
            self.register(Class::Pointer),
            self.bases[address.buffer].clone(),
        );
        emit!(self, "mad.wide.u32 {place}, {index}, {width}, {base}");
        let ty = match width {
            1 => "u8",
            2 => "u16",
            4 => "b32",
            8 => "v2.b32",
            _ => "v4.b32",
        };
        match address.ahead * width {
            0 => (ty, place),
            bytes => (ty, format!("{place}+{bytes}")),
        }
    }

    /// A register with the address of a shared word.
    fn shared(&mut self, index: &str) -> String {
        let place = self.register(Class::Word);
        emit!(self, "mov.u32 {place}, shared_words");
        emit!(self, "mad.lo.u32 {place}, {index}, 4, {place}");
        place
    }

    fn operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Var(var) => self.names[var.index()].clone(),
            Operand::U32(word) => word_literal(word),
            Operand::F32(bits) => {
                self.constants.push(format!("{:?}", f32::from_bits(bits)));
                format!("0f{bits:08X}")
            }
            // A guard has to be a register.
            Operand::Bool(truth) => {
                let predicate = self.register(Class::Predicate);
                emit!(self, "mov.pred {predicate}, {}", u8::from(truth));
                predicate
            }
        }
    }

    fn declare(&mut self, var: Var) -> String {
        let name = self.register(Class::of(self.variables[var.index()].ty));
        self.names[var.index()].clone_from(&name);
        name
    }

    fn register(&mut self, class: Class) -> String {
        let count = &mut self.registers[class as usize];
        *count += 1;
        format!("{}{}", class.prefix(), *count - 1)
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    fn place(&mut self, label: &str) {
        let _ = writeln!(self.text, "{label}:");
    }

    fn instruction(&mut self, instruction: fmt::Arguments) {
        let _ = match std::mem::take(&mut self.constants).join(", ") {
            none if none.is_empty() => writeln!(self.text, "    {instruction};"),
            constants => writeln!(self.text, "    {instruction}; // {constants}"),
        };
    }
}

fn vector(words: Vec<String>) -> String {
    match &words[..] {
        [word] => word.clone(),
        _ => format!("{{{}}}", words.join(", ")),
    }
}
