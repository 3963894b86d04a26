//! The manifest as a file, and the binding numbers in it.

use crate::released::{self, MANIFESTS};
use actlow::{DType, Error, Lowered, Manifest, Options, Target, Tensor, text};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

fn bound_at(source: &str, target: &Target, group: u32, first: u32) -> Result<Lowered, Error> {
    let mut options = Options::default();
    (options.bind_group, options.first_binding) = (group, first);
    actlow::lower_with(&text::parse(source)?, target, &options)
}

#[test]
fn a_manifest_reads_back_as_it_was_written() {
    let manifest = released::lowered_again().manifest;
    assert_eq!(Manifest::from_json(&manifest.to_json()).unwrap(), manifest);
}

#[test]
fn the_manual_names_every_field() {
    fn collect<'j>(json: &'j Json, fields: &mut BTreeSet<&'j str>) {
        let members = json.as_object().into_iter().flatten();
        for (field, value) in members {
            fields.insert(field);
            if field != "dims" {
                collect(value, fields);
            }
        }
        let items = json.as_array().into_iter().flatten();
        items.for_each(|item| collect(item, fields));
    }
    let stored = MANIFESTS.map(|text| serde_json::from_str::<Json>(text).unwrap());
    let (fresh, mut fields) = (json!(released::lowered_again().manifest), BTreeSet::new());
    (stored.iter().chain([&fresh])).for_each(|json| collect(json, &mut fields));
    let manual = include_str!("../../docs/kernels.md");
    let is_named =
        |field| manual.contains(&format!("`{field}`")) || manual.contains(&format!("\"{field}\""));
    fields.retain(|field| !is_named(*field));
    assert!(fields.is_empty(), "{fields:?}");
}

#[test]
fn a_reader_ignores_unknown_fields() {
    let known = Manifest::from_json(MANIFESTS[0]).unwrap();
    let mut json = json!(known);
    for place in [
        "",
        "/requires",
        "/inputs/0",
        "/status",
        "/kernels/0",
        "/kernels/0/bindings/0",
        "/steps/0",
    ] {
        json.pointer_mut(place).unwrap()["added_later"] = json!([1, {}]);
    }
    assert_eq!(Manifest::from_json(&json.to_string()).unwrap(), known);
}

#[test]
fn a_reader_says_why_it_refuses() {
    for (text, cause) in [
        (
            r#"{"kernels": 7, "version": 2}"#,
            "the manifest has version 2, and this actlow reads up to 1",
        ),
        (
            r#"{"version": 1, "targets": {}}"#,
            "only lists other manifests",
        ),
        (
            r#"{"version": 1, "regions": []}"#,
            "only lists other manifests",
        ),
        (r#"{"version": 1}"#, "missing field `target`"),
        (r#"{"name": "a web app"}"#, "missing field `version`"),
        (&MANIFESTS[0][..100], "EOF"),
    ] {
        let error = Manifest::from_json(text).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn kernels_keep_within_the_binding_numbers_that_are_left() {
    let inputs = (0..12).map(|nth| format!("input x{nth}: f32[4] in [0, 1]\n"));
    let terms: Vec<_> = (0..12).map(|nth| format!("x{nth}")).collect();
    let source = String::from_iter(inputs) + "output y = " + &terms.join(" + ");
    let lowered = bound_at(&source, &Target::metal(), 3, 22).unwrap();
    assert_eq!(
        (lowered.manifest.bind_group, lowered.manifest.first_binding),
        (0, 22)
    );
    for (kernel, text) in lowered.manifest.kernels.iter().zip(&lowered.sources) {
        let numbers = text.split("[[buffer(").skip(1);
        let numbers = numbers.map(|rest| rest.split(')').next().unwrap().parse::<usize>().unwrap());
        let last = 22 + kernel.bindings.len();
        assert!(last <= 30 && numbers.eq(22..=last), "{text}");
    }

    let manifest = bound_at(&source, &Target::ptx(80), 9, 999)
        .unwrap()
        .manifest;
    assert_eq!((manifest.bind_group, manifest.first_binding), (0, 0));

    for (target, group, first, refusal) in [
        (
            Target::metal(),
            0,
            23,
            "the first binding on metal is at most 22, not 23",
        ),
        (
            Target::wgsl(),
            0,
            992,
            "the first binding on wgsl is at most 991, not 992",
        ),
        (
            Target::wgsl(),
            4,
            0,
            "the bind group on wgsl is at most 3, not 4",
        ),
    ] {
        assert_eq!(
            bound_at(&source, &target, group, first)
                .unwrap_err()
                .message,
            refusal
        );
    }
}

#[test]
fn our_own_wgpu_host_follows_the_binding_numbers() {
    let graph = text::parse("input x: f32[n]\noutput y = -x").unwrap();
    let mut options = Options::default();
    (options.bind_group, options.first_binding) = (3, 991);
    let program = actlow_ir::Program::new(graph, Target::wgsl()).unwrap();
    let x = Tensor::from_values(DType::F32, &[2], [1.0, -2.0]).unwrap();
    let run = actlow_harness::load(&program, &options).unwrap().run(&[x]);
    assert_eq!(run.unwrap().outputs[0].to_vec(), [-1.0, 2.0]);
}
