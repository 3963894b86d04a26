//! `docs/json.md` has every field that a command writes, with its type, and no other.

use crate::Folder;
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};

const PAGE: &str = include_str!("../../docs/json.md");

/// A section's name and a field's name.
type Field = (&'static str, &'static str);

/// The type of each field of a section, and of those that it says it has the fields of.
fn fields(section: &str) -> BTreeMap<Field, &'static str> {
    let mut sections = PAGE
        .split("\n### ")
        .filter_map(|text| text.split_once('\n'));
    let (name, text) = sections.find(|(name, _)| *name == section).expect(section);
    let mut all = BTreeMap::new();
    if let Some((_, rest)) = text.split_once("With the fields of ") {
        let others = rest.split(['.', ',']).next().unwrap().split(" and ");
        all.extend(others.flat_map(|link| fields(linked(link))));
    }
    // Only a build with that feature writes the fields for MLIR.
    let is_field = |line: &&str| line.starts_with("| `") && !line.contains("| For MLIR:");
    for row in text.lines().filter(is_field) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let names = cells[1].split(", ").map(|name| name.trim_matches('`'));
        all.extend(names.map(|field| ((name, field), cells[2])));
    }
    all
}

/// `Place` for `[Place](#place)`.
fn linked(link: &str) -> &str {
    link.split(['[', ']']).nth(1).expect(link)
}

/// The documented fields that `json` has, if it is of the type `ty`.
fn conform(json: &Json, ty: &str) -> Result<Vec<Field>, String> {
    let each = |items: &mut dyn Iterator<Item = &Json>, ty| {
        let seen: Result<Vec<_>, _> = items.map(|item| conform(item, ty)).collect();
        Ok(seen?.concat())
    };
    match (json, ty.split_once(" of ")) {
        (Json::Array(items), Some(("list", ty))) => return each(&mut items.iter(), ty),
        (Json::Object(items), Some(("map", ty))) => return each(&mut items.values(), ty),
        (Json::Null, _) if ty.ends_with(" or null") => return Ok(Vec::new()),
        (_, Some(_)) => return Err(format!("{json} is not a {ty}")),
        _ => {}
    }
    if let Some((first, rest)) = ty.split_once(" or ") {
        let or_else = |cause| conform(json, rest).map_err(|other| format!("{cause}, and {other}"));
        return conform(json, first).or_else(or_else);
    }
    match (json, ty) {
        (Json::String(_), "string") | (Json::Bool(_), "boolean") | (Json::Number(_), "number") => {
            Ok(Vec::new())
        }
        (Json::String(word), "number") if ["inf", "-inf", "NaN"].contains(&&**word) => {
            Ok(Vec::new())
        }
        (Json::Object(object), _) if ty.starts_with('[') => conform_object(object, linked(ty)),
        _ => Err(format!("{json} is not a {ty}")),
    }
}

fn conform_object(
    object: &serde_json::Map<String, Json>,
    section: &str,
) -> Result<Vec<Field>, String> {
    let (documented, mut seen) = (fields(section), Vec::new());
    if let Some(key) = object
        .keys()
        .find(|key| documented.keys().all(|(_, name)| name != key))
    {
        return Err(format!("`{key}` is not documented in {section}"));
    }
    for (field @ (_, name), ty) in documented {
        match (object.get(name), ty.strip_prefix("optional ")) {
            (None, Some(_)) => {}
            (None, None) => return Err(format!("{section} has no `{name}`")),
            (Some(json), bare) => {
                let inner = conform(json, bare.unwrap_or(ty));
                seen.extend(inner.map_err(|cause| format!("{name}: {cause}"))?);
                seen.push(field);
            }
        }
    }
    Ok(seen)
}

#[test]
fn the_manual_has_exactly_the_fields_that_are_written() {
    let folder = Folder::with_gelu();
    let graph = "input x: f32[n]\noutput y = tanh(x)\noutput z = exp(clamp(x, -1, 1)) - 1\n";
    folder.write("g.graph", graph);
    folder.write("gone.graph", graph);
    folder.actlow(
        "check gone.graph --target metal --baseline b.json --update-baseline",
        0,
    );
    std::fs::remove_file(folder.path("gone.graph")).unwrap();

    let mut seen = BTreeSet::new();
    for (line, status) in [
        ("check g.graph --target metal --baseline b.json", 1),
        ("check g.graph model.onnx gone.graph --target metal", 2),
        ("check model.onnx --target metal --inputs in.npz", 1),
        ("lower g.graph --target metal -o out --check", 1),
        ("lower model.onnx --target metal -o out", 0),
        ("stabilize g.graph --target metal -o s.graph", 0),
        ("stabilize gelu.graph --target metal -o s.graph", 0),
        ("stabilize model.onnx --target metal -o s.onnx", 0),
        ("explain g.graph --target metal", 0),
        ("run g.graph --inputs in.npz -o out.npz --as-written", 0),
        (
            "run g.graph --inputs in.npz -o out.npz --device reference",
            0,
        ),
        ("run model.onnx --inputs in.npz -o out.npz --as-written", 0),
        ("sweep g.graph --target metal --samples 500 --as-written", 0),
        ("bench g.graph --device wgpu --dim n=262144", 0),
        ("determinism g.graph --dim n=9", 0),
        ("fmt g.graph", 0),
        ("targets", 0),
        ("completions bash", 0),
        ("fmt gone.graph", 2),
        ("check gone.graph", 2),
        ("check --no-such-option", 2),
    ] {
        let json = folder.actlow(&format!("{line} --json"), status).json();
        let command = line.split(' ').next().unwrap();
        let section = json.get("error").map_or(command, |_| "Failure");
        assert_eq!(json["version"], 1);
        let fields = conform(&json, &format!("[{section}]"));
        seen.extend(fields.unwrap_or_else(|cause| panic!("{line}: {cause}")));
    }
    let sections = PAGE.lines().filter_map(|line| line.strip_prefix("### "));
    let documented: BTreeSet<_> = sections.flat_map(|it| fields(it).into_keys()).collect();
    assert_eq!(Vec::from_iter(documented.difference(&seen)), [&("", ""); 0]);
    for command in folder.commands() {
        assert!(
            seen.iter().any(|(section, _)| *section == command),
            "{command}"
        );
    }
}
