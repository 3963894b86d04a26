//! Reads PTX text, one statement to a line. Whatever it does not know is an error.

use super::arithmetic::{self, Operation};
use std::collections::BTreeMap;

/// A kernel.
#[derive(Default)]
pub struct Entry {
    /// The size of each parameter in bytes.
    pub parameters: Vec<usize>,
    /// The block size that `.reqntid` demands.
    pub threads: Option<u32>,
    /// The cluster size that `.reqnctapercluster` demands.
    pub cluster: Option<u32>,
    /// The name of the one shared array.
    shared_name: String,
    pub shared_bytes: usize,
    pub registers: BTreeMap<String, usize>,
    /// Each label's index, and then the instruction that it marks.
    labels: BTreeMap<String, usize>,
    pub targets: BTreeMap<usize, usize>,
    pub body: Vec<Instruction>,
}

pub struct Instruction {
    /// The predicate register, and the value at which the instruction runs.
    pub guard: Option<(usize, bool)>,
    pub action: Action,
    pub text: String,
}

pub enum Action {
    Compute {
        operation: Operation,
        result: usize,
        operands: Vec<Operand>,
    },
    Load(Access, Vec<usize>),
    Store(Access, Vec<Operand>),
    /// Replaces a global word by an operation of it and `value`, and perhaps keeps the old word.
    Atomic {
        operation: Operation,
        address: Address,
        value: Operand,
        result: Option<usize>,
    },
    /// Moves the low and the high half of a value, each of this many bits, to two registers.
    Split([usize; 2], Operand, usize),
    /// A butterfly over the whole warp.
    Shuffle {
        result: usize,
        value: Operand,
        mask: usize,
    },
    Barrier,
    ClusterArrive,
    ClusterWait,
    Branch(usize),
    Return,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(usize),
    Immediate(u64),
    Thread,
    Block(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Cluster,
}

pub struct Access {
    pub space: Space,
    /// The size of each element in bytes.
    pub width: usize,
    pub address: Address,
}

/// A register, and the bytes that an instruction adds to it.
#[derive(Clone, Copy)]
pub struct Address {
    register: usize,
    offset: u64,
}

impl Address {
    pub fn given(self, registers: &[u64]) -> u64 {
        registers[self.register] + self.offset
    }
}

/// Reads a file that holds one kernel, and any functions that it calls.
pub fn parse(text: &str) -> Result<Entry, String> {
    let mut entry = Entry::default();
    for line in &super::inline::inlined(text)? {
        let words: Vec<_> = line
            .split([' ', ',', ';', '(', ')', '{', '}'])
            .filter(|word| !word.is_empty())
            .collect();
        let known = entry.statement(line, &words);
        known.ok_or_else(|| format!("unknown statement `{line}`"))?;
    }
    Ok(entry)
}

impl Entry {
    fn statement(&mut self, line: &str, words: &[&str]) -> Option<()> {
        match *words {
            [".param", ty, name] => self.declare_parameter(name, width(&ty[1..])?),
            [".reqntid", threads, "1", "1"] => self.threads = Some(threads.parse().ok()?),
            [".reqnctapercluster", blocks, "1", "1"] => self.cluster = Some(blocks.parse().ok()?),
            [] | [".version" | ".target" | ".minnctapersm", _] | [".address_size", "64"] => {}
            [".visible", ".entry", _] | [".explicitcluster"] => {}
            [".reg", _, name] if !name.ends_with('>') => _ = intern(&mut self.registers, name),
            [".reg", _, registers] => {
                let (prefix, count) = registers.strip_suffix('>')?.split_once('<')?;
                for number in 0..count.parse::<usize>().ok()? {
                    intern(&mut self.registers, &format!("{prefix}{number}"));
                }
            }
            [".shared", ".align", "4" | "16", ".b32", array] if self.shared_bytes == 0 => {
                let (name, words) = array.strip_suffix(']')?.split_once('[')?;
                self.shared_name = name.into();
                self.shared_bytes = 4 * words.parse::<usize>().ok()?;
            }
            [label] if label.ends_with(':') => {
                let label = intern(&mut self.labels, label.trim_end_matches(':'));
                self.targets.insert(label, self.body.len());
            }
            _ => {
                let instruction = self.instruction(line, words)?;
                self.body.push(instruction);
            }
        }
        Some(())
    }

    /// Parameters take the first registers, so that reading one is a move.
    fn declare_parameter(&mut self, name: &str, bytes: usize) {
        intern(&mut self.registers, &format!("[{name}]"));
        self.parameters.push(bytes);
    }

    fn instruction(&mut self, line: &str, mut words: &[&str]) -> Option<Instruction> {
        let mut guard = None;
        if let Some(predicate) = words[0].strip_prefix('@') {
            let register = self.register(predicate.trim_start_matches('!'))?;
            guard = Some((register, !predicate.starts_with('!')));
            words = &words[1..];
        }
        let (opcode, operands) = words.split_first()?;
        Some(Instruction {
            guard,
            action: self.action(opcode, operands, line.ends_with("};"))?,
            text: line.into(),
        })
    }

    fn action(&mut self, opcode: &str, operands: &[&str], ends_in_vector: bool) -> Option<Action> {
        let parts: Vec<_> = opcode.split('.').collect();
        Some(match (&parts[..], operands) {
            (["ret"], []) => Action::Return,
            (["bra"], [label]) => Action::Branch(intern(&mut self.labels, label)),
            (["bar", "sync"], ["0"]) => Action::Barrier,
            (["barrier", "cluster", "arrive"], []) => Action::ClusterArrive,
            // The two halves of a cluster barrier are known only as a pair.
            (["barrier", "cluster", "wait"], []) => {
                matches!(self.body.last()?.action, Action::ClusterArrive)
                    .then_some(Action::ClusterWait)?
            }
            (["mov", ty @ ("b32" | "b64")], [result, _, _]) if ends_in_vector => Action::Compute {
                operation: match *ty {
                    "b32" => |[low, high, _]| high << 16 | low,
                    _ => |[low, high, _]| high << 32 | low,
                },
                result: self.register(result)?,
                operands: self.operands(&operands[1..])?,
            },
            (["mov", ty @ ("b32" | "b64")], [low, high, word]) => Action::Split(
                [self.register(low)?, self.register(high)?],
                self.operand(word)?,
                4 * width(ty)?,
            ),
            (["shfl", "sync", "bfly", "b32"], [result, value, mask, "31", "0xffffffff"]) => {
                Action::Shuffle {
                    result: self.register(result)?,
                    value: self.operand(value)?,
                    mask: mask.parse().ok().filter(|&mask| mask < 32)?,
                }
            }
            (["ld", "param", _], [result, parameter]) => Action::Compute {
                operation: |[value, ..]| value,
                result: self.register(result)?,
                operands: vec![Operand::Register(self.register(parameter)?)],
            },
            (["ld", kind @ ..], [results @ .., address]) => Action::Load(
                self.access(kind, address, results.len())?,
                (results.iter().map(|name| self.register(name))).collect::<Option<_>>()?,
            ),
            (["st", kind @ ..], [address, values @ ..]) => Action::Store(
                self.access(kind, address, values.len())?,
                self.operands(values)?,
            ),
            (["atom", "global", op, ty], [_, address, value])
            | (["red", "global", op, ty], [address, value]) => Action::Atomic {
                operation: arithmetic::atomic(op, ty)?,
                address: self.address(address)?,
                value: self.operand(value)?,
                result: match operands {
                    [result, _, _] => Some(self.register(result)?),
                    _ => None,
                },
            },
            (_, [result, operands @ ..]) => Action::Compute {
                operation: arithmetic::operation(opcode)?,
                result: self.register(result)?,
                operands: self.operands(operands)?,
            },
            _ => return None,
        })
    }

    fn access(&self, kind: &[&str], address: &str, elements: usize) -> Option<Access> {
        let ((&[space, ty], 1) | (&[space, "v2", ty], 2) | (&[space, "v4", ty], 4)) =
            (kind, elements)
        else {
            return None;
        };
        Some(Access {
            space: match space {
                "global" => Space::Global,
                "shared" => Space::Shared,
                "shared::cluster" => Space::Cluster,
                _ => return None,
            },
            width: width(ty)?,
            address: self.address(address)?,
        })
    }

    fn address(&self, word: &str) -> Option<Address> {
        let sum = word.strip_prefix('[')?.strip_suffix(']')?;
        let (register, offset) = sum.split_once('+').unwrap_or((sum, "0"));
        Some(Address {
            register: self.register(register)?,
            offset: offset.parse::<i32>().ok()?.try_into().ok()?,
        })
    }

    fn operands(&self, words: &[&str]) -> Option<Vec<Operand>> {
        words.iter().map(|word| self.operand(word)).collect()
    }

    fn operand(&self, word: &str) -> Option<Operand> {
        Some(match word {
            "%tid.x" => Operand::Thread,
            "%ctaid.x" => Operand::Block(0),
            "%ctaid.y" => Operand::Block(1),
            _ if word == self.shared_name => Operand::Immediate(0),
            _ if word.starts_with('%') => Operand::Register(self.register(word)?),
            _ => Operand::Immediate(immediate(word)?),
        })
    }

    fn register(&self, name: &str) -> Option<usize> {
        self.registers.get(name).copied()
    }
}

fn intern(names: &mut BTreeMap<String, usize>, name: &str) -> usize {
    let next = names.len();
    *names.entry(name.into()).or_insert(next)
}

/// The signed types are missing, as a load of one would extend its sign.
fn width(ty: &str) -> Option<usize> {
    match ty {
        "u8" | "b8" => Some(1),
        "u16" | "b16" => Some(2),
        "u32" | "b32" | "f32" => Some(4),
        "u64" | "b64" => Some(8),
        _ => None,
    }
}

fn immediate(word: &str) -> Option<u64> {
    match word.strip_prefix("0f").or(word.strip_prefix("0x")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse::<u32>().ok().map(u64::from),
    }
}
