//! Names each kernel and its arguments, and enters it in the manifest.
//!
//! Every name ends in a suffix that tells its kind and number, so none is a keyword or equal to
//! another, whatever the user called things.

use crate::emit::intern;
use crate::kernel::{Buffer, Kernel};
use crate::manifest::{Entry, Manifest, Param, Size, Slot, Step, Variant};
use crate::schedule::{Choice, Draft};
use crate::{Module, write};
use actlow_ir::{Error, Target};

/// Completes `manifest` with the variants of each step.
pub(crate) fn assemble(
    mut manifest: Manifest,
    steps: Vec<Vec<Choice>>,
    name: &str,
    target: &Target,
) -> Result<Module, Error> {
    let mut drafts = Vec::new();
    for choices in steps {
        let mut own = Vec::new();
        let variant = |choice: Choice| Variant {
            when: choice.when,
            kernels: (choice.kernels.into_iter())
                .map(|draft| drafts.len() + intern(&mut own, draft))
                .collect(),
        };
        let variants = choices.into_iter().map(variant).collect();
        manifest.steps.push(Step { variants });
        drafts.extend(own);
    }
    let stem = identifier(name, "kernel");
    let (kernels, entries): (Vec<_>, Vec<_>) = (drafts.into_iter().enumerate())
        .map(|(index, draft)| named(&manifest, format!("{stem}_k{index}"), draft))
        .unzip();
    manifest.requires = write::requirements(&kernels, target)?;
    manifest.kernels = entries;
    for entry in &mut manifest.kernels {
        entry.file = format!("{}.{}", entry.name, manifest.requires.language);
    }
    Ok(Module {
        sources: Vec::new(),
        kernels,
        manifest,
    })
}

fn named(manifest: &Manifest, name: String, draft: Draft) -> (Kernel, Entry) {
    let body = draft.body;
    let params = body
        .params
        .into_iter()
        .enumerate()
        .map(|(index, value)| Param {
            name: param_name(manifest, index, &value),
            value,
        });
    let params: Vec<_> = params.collect();
    let buffers = body.bindings.iter().map(|binding| Buffer {
        name: buffer_name(manifest, binding.slot),
        access: binding.access,
        width: binding.width,
        atomic: body.atomic.contains(&binding.slot),
    });
    let kernel = Kernel {
        name: name.clone(),
        summary: draft.summary.clone(),
        threads: draft.threads,
        cluster: draft.cluster,
        shared_words: body.shared_words,
        registers: body.registers,
        bind_group: manifest.bind_group,
        first_binding: manifest.first_binding,
        buffers: buffers.collect(),
        params: params.iter().map(|param| param.name.clone()).collect(),
        variables: body.variables,
        body: body.statements,
    };
    let entry = Entry {
        name,
        file: String::new(),
        summary: draft.summary,
        threads: draft.threads,
        cluster: draft.cluster,
        shared_bytes: 4 * body.shared_words,
        bindings: body.bindings,
        params,
        groups: draft.groups,
        bytes_moved: draft.bytes_moved,
    };
    (kernel, entry)
}

fn buffer_name(manifest: &Manifest, slot: Slot) -> String {
    match slot {
        Slot::Input(index) => input_name(index, &manifest.inputs[index].name),
        Slot::Output(index) => output_name(index, &manifest.outputs[index].name),
        Slot::Scratch(index) => format!("scratch{index}"),
        Slot::Status => "status_words".into(),
    }
}

pub(crate) fn input_name(index: usize, name: &str) -> String {
    format!("{}_in{index}", identifier(name, "x"))
}

pub(crate) fn output_name(index: usize, name: &str) -> String {
    format!("{}_out{index}", identifier(name, "y"))
}

fn param_name(manifest: &Manifest, index: usize, value: &Size) -> String {
    match value {
        Size::Fixed(0) => "zero".into(),
        Size::Offset(slot) => format!("{}_offset", buffer_name(manifest, *slot)),
        Size::RowStride(slot) => format!("{}_stride", buffer_name(manifest, *slot)),
        Size::Dim(name) => format!("{}_size{index}", identifier(name, "n")),
        _ => format!("size{index}"),
    }
}

/// The start of a name: lower-case words from `text`, after `fallback` unless they can stand first.
pub(crate) fn identifier(text: &str, fallback: &str) -> String {
    const LONGEST: usize = 40;
    let text: String = text
        .chars()
        .take(LONGEST)
        .collect::<String>()
        .to_ascii_lowercase();
    let mut words: Vec<_> = (text.split(|c: char| !c.is_ascii_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect();
    if words
        .first()
        .is_none_or(|&word| word == "actlow" || word.starts_with(|c: char| c.is_ascii_digit()))
    {
        words.insert(0, fallback);
    }
    words.join("_")
}
