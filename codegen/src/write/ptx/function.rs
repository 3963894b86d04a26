//! A `.func`.

use super::{Class, Isa, Printer};
use crate::function::{Passed, Routine};
use crate::kernel::Operand;
use actlow_ir::{DType, Error};

/// One result comes back in a register. Several in registers would turn off the calling convention
/// for the whole module, so they come back in an array, where each has this many bytes.
const RESULT_BYTES: usize = 8;

pub(in crate::write) fn function(routine: &Routine, isa: Isa) -> Result<String, Error> {
    let mut printer = Printer::new(&routine.variables, &[], isa);
    routine.arguments.iter().for_each(|it| printer.receive(it));
    printer.block(&routine.body)?;
    let returned = if let [only] = &routine.results[..] {
        let value = printer.joined(only);
        emit!(printer, "mov.{} %{}, {value}", ty(only), only.name);
        register(only)
    } else {
        for (index, result) in routine.results.iter().enumerate() {
            let (value, at) = (printer.joined(result), index * RESULT_BYTES);
            emit!(printer, "st.param.{} [results+{at}], {value}", ty(result));
        }
        let bytes = routine.results.len() * RESULT_BYTES;
        format!(".param .align {RESULT_BYTES} .b8 results[{bytes}]")
    };
    let arguments: Vec<_> = routine.arguments.iter().map(register).collect();
    let (name, arguments) = (&routine.name, arguments.join(", "));
    let (declarations, body) = (printer.declarations(), printer.text);
    Ok(format!(
        ".func ({returned}) {name}({arguments})\n{{\n{declarations}\n{body}    ret;\n}}\n"
    ))
}

fn ty(passed: &Passed) -> &'static str {
    match passed.dtype {
        DType::F32 if !passed.as_bits => "f32",
        DType::I64 => "b64",
        _ => "b32",
    }
}

fn register(passed: &Passed) -> String {
    format!(".reg .{} %{}", ty(passed), passed.name)
}

impl Printer<'_> {
    fn receive(&mut self, argument: &Passed) {
        let name = format!("%{}", argument.name);
        match argument.operands[..] {
            [Operand::Var(low), Operand::Var(high)] => {
                let (low, high) = (self.declare(low), self.declare(high));
                emit!(self, "mov.b64 {{{low}, {high}}}, {name}");
            }
            [Operand::Var(var)] => self.names[var.index()] = name,
            _ => unreachable!("an argument is one variable or two"),
        }
    }

    /// A result as one operand.
    fn joined(&mut self, result: &Passed) -> String {
        let parts: Vec<_> = result.operands.iter().map(|&it| self.operand(it)).collect();
        let [low, high] = &parts[..] else {
            return parts.concat();
        };
        let long = self.register(Class::Pointer);
        emit!(self, "mov.b64 {long}, {{{low}, {high}}}");
        long
    }
}
