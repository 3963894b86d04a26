//! Has MLIR parse and verify a file, and copies what it makes into a [`Tree`].

use super::constant;
use super::text::Text;
use super::tree::{Block, OpId, Operation, Slot, Tree, ValueId, ValueType};
use actlow_ir::Error;
use melior::Context;
use melior::diagnostic::DiagnosticSeverity;
use melior::dialect::DialectRegistry;
use melior::ir::attribute::{ArrayAttribute, DictionaryAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::{
    BlockLike, BlockRef, Location, Module, OperationRef, RegionLike, Value, ValueLike,
};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::fmt::{Display, Write};
use std::iter::successors;
use std::rc::Rc;

/// MLIR recurses over brackets. This is room for as many as [`Text`] lets through.
const STACK: usize = 64 << 20;

/// The attributes that the reader knows. MLIR cannot list those of an unregistered op.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "axis", "broadcast_dimensions", "broadcast_sizes", "call_target_name", "callee",
    "compare_type", "comparison_direction", "decomposition", "dim", "dimension", "dimensions",
    "dot_dimension_numbers", "edge_padding_high", "edge_padding_low", "indexing_maps",
    "interior_padding", "iota_dimension", "limit_indices", "linalg.memoized_indexing_maps", "map",
    "max_val", "min_val", "permutation", "perms", "predicate", "reassociation", "start_indices",
    "static_high", "static_low", "static_offsets", "static_output_shape", "static_sizes",
    "static_strides", "strides", "sym_name", "sym_visibility",
];

/// The attribute that holds the promise on an argument.
pub(super) const RANGE: &str = "actlow.range";

pub(super) fn tree(text: Text) -> Result<Tree, Error> {
    let thread = std::thread::Builder::new().stack_size(STACK);
    let thread = thread.spawn(move || {
        let context = Context::new_with_threading(false);
        context.set_allow_unregistered_dialects(true);
        let module = module(&context, &text, &text.without_locations())?;
        let mut copier = Copier {
            places: Places::of(&text),
            resources: text.resources(),
            ops: Vec::new(),
            slots: Vec::new(),
            ids: FxHashMap::default(),
        };
        copier.operation(module.as_operation(), None);
        let Copier { ops, slots, .. } = copier;
        Ok(Tree { text, ops, slots })
    });
    let thread = thread.map_err(|error| Error::new(format!("cannot start MLIR: {error}")))?;
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Parses and verifies `source`, whose places are those of `text`.
pub(super) fn module<'c>(
    context: &'c Context,
    text: &Text,
    source: &str,
) -> Result<Module<'c>, Error> {
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    context.append_dialect_registry(&registry);
    let first = Rc::new(RefCell::new(None));
    let seen = Rc::clone(&first);
    let handler = context.attach_diagnostic_handler(move |diagnostic| {
        if matches!(diagnostic.severity(), DiagnosticSeverity::Error) {
            let complaint = (printed(&diagnostic), position(diagnostic.location()));
            seen.borrow_mut().get_or_insert(complaint);
        }
        true
    });
    let module = Module::parse(context, source);
    context.detach_diagnostic_handler(handler);
    module.ok_or_else(|| {
        let (message, position) = first.take().unwrap_or_default();
        match Places::of(text).token(position) {
            Some(token) => refusal(&message, text.word(token)).at(text.span(token)),
            None => refusal(&message, ""),
        }
    })
}

/// What to say when MLIR complains of `word`.
fn refusal(message: &str, word: &str) -> Error {
    let is_custom = message.contains("not found for custom op");
    let Some((dialect, _)) = word.split_once('.').filter(|_| is_custom) else {
        let brief = &message[..message.floor_char_boundary(400)];
        return Error::new(format!("this is not valid MLIR: {brief}"));
    };
    let help = match dialect {
        "stablehlo" | "chlo" | "mhlo" => {
            "print the module in generic form, with `stablehlo-opt --mlir-print-op-generic`, or \
            in JAX with `lowered.compiler_ir(\"stablehlo\").operation.get_asm(print_generic_op_form=True)`"
        }
        "torch" => "export it with torch-mlir's `output_type=\"linalg-on-tensors\"` or `\"tosa\"`",
        _ => "print the module in generic form, with its own compiler's `--mlir-print-op-generic`",
    };
    let message =
        format!("`{word}` is in the custom syntax of a dialect that MLIR does not include");
    Error::new(message).with_help(help)
}

/// What `item` prints, up to any byte that is not UTF-8, at which `to_string` would panic.
fn printed(item: &impl Display) -> String {
    let mut text = String::new();
    let _ = write!(text, "{item}");
    text
}

/// The line and the column.
fn position(location: Location<'_>) -> Option<(usize, usize)> {
    location.is_file_line_col_range().then(|| {
        let line = location.file_line_col_range_start_line();
        (line, location.file_line_col_range_start_column())
    })
}

struct Places<'t> {
    text: &'t Text,
    line_starts: Vec<usize>,
}

impl<'t> Places<'t> {
    fn of(text: &'t Text) -> Self {
        let ends = text.source.match_indices('\n').map(|(end, _)| end + 1);
        let line_starts = [0].into_iter().chain(ends).collect();
        Self { text, line_starts }
    }

    fn token(&self, position: Option<(usize, usize)>) -> Option<usize> {
        let (line, column) = position?;
        let start = self.line_starts.get(line.checked_sub(1)?)?;
        Some(self.text.token_at(start + column.saturating_sub(1)))
    }
}

struct Copier<'t> {
    places: Places<'t>,
    resources: FxHashMap<&'t str, &'t str>,
    ops: Vec<Operation>,
    slots: Vec<Slot>,
    /// By the address of MLIR's value.
    ids: FxHashMap<usize, ValueId>,
}

impl Copier<'_> {
    fn operation(&mut self, op: OperationRef<'_, '_>, parent: Option<OpId>) -> OpId {
        let id = OpId(self.ops.len());
        // The body of a named linalg op is not in the text.
        let inherited = parent.map_or(0, |parent| self.ops[parent.0].token);
        let token = self.places.token(position(op.location()));
        let attribute = |name| op.attribute(name).ok().map(|it| printed(&it));
        let attributes = ATTRIBUTES.iter();
        let attributes = attributes.filter_map(|&name| Some((name, attribute(name)?)));
        let operands = op.operands().map(|it| self.value(it)).collect();
        let results: Vec<_> = op.results().map(|it| self.value(it.into())).collect();
        let constant = results.first().and_then(|result| {
            let value = attribute("value").or_else(|| attribute("values"))?;
            let ty = &self.slots[result.0].ty;
            Some(constant::parse(&value, ty, &self.resources).map(Into::into))
        });
        let name = op.name();
        self.ops.push(Operation {
            name: name.as_string_ref().as_str().unwrap_or("?").into(),
            operands,
            results,
            attributes: attributes.collect(),
            constant,
            blocks: Vec::new(),
            token: token.unwrap_or(inherited),
            parent,
            next: None,
        });
        for region in op.regions() {
            for block in successors(region.first_block(), |block| block.next_in_region()) {
                let block = self.block(block, id);
                self.ops[id.0].blocks.push(block);
            }
        }
        self.note_promises(op, id);
        id
    }

    fn block(&mut self, block: BlockRef<'_, '_>, parent: OpId) -> Block {
        let arguments = (0..block.argument_count()).flat_map(|index| block.argument(index));
        let arguments = arguments.map(|it| self.value(it.into())).collect();
        let ops = successors(block.first_operation(), |op| op.next_in_block());
        let ops: Vec<_> = ops.map(|op| self.operation(op, Some(parent))).collect();
        for pair in ops.windows(2) {
            self.ops[pair[0].0].next = Some(pair[1]);
        }
        Block { arguments, ops }
    }

    fn value(&mut self, value: Value<'_, '_>) -> ValueId {
        let address = value.to_raw().ptr.addr();
        *self.ids.entry(address).or_insert_with(|| {
            self.slots.push(Slot {
                ty: ValueType::parse(printed(&value.r#type())),
                token: self.places.token(position(value.location())),
                promise: None,
            });
            ValueId(self.slots.len() - 1)
        })
    }

    fn note_promises(&mut self, op: OperationRef<'_, '_>, id: OpId) {
        let all = op.attribute("arg_attrs").and_then(ArrayAttribute::try_from);
        let (Ok(all), Some(entry)) = (all, self.ops[id.0].blocks.first()) else {
            return;
        };
        for (index, argument) in entry.arguments.iter().enumerate().take(all.len()) {
            let own = all
                .element(index)
                .ok()
                .filter(|it| printed(it).contains(RANGE));
            let own = own.and_then(|it| DictionaryAttribute::try_from(it).ok());
            let range = own.and_then(|it| it.element_by_name(RANGE));
            self.slots[argument.0].promise = range.map(|it| printed(&it));
        }
    }
}
