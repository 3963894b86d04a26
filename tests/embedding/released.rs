//! Files as each release wrote them, which every later one must open. Add to `released/`, and never
//! change what is there.

use actlow::manifest::{Slot, Status, View, Views};
use actlow::{Lowered, Manifest, Options, Sizes, Target, text};
use serde_json::{Value as Json, json};

pub const MANIFESTS: [&str; 2] = [
    include_str!("released/0.1/wgsl.json"),
    include_str!("released/0.1/ptx.json"),
];

/// What this release makes of the graph behind the first of those.
pub fn lowered_again() -> Lowered {
    let graph = text::parse(include_str!("released/0.1/launched.graph")).unwrap();
    let mut options = Options::default();
    options.in_place.push(("y".into(), "x".into()));
    options.subgroups = Some(8);
    actlow::lower_with(&graph, &Target::wgsl(), &options).unwrap()
}

#[test]
fn the_graph_file_opens_and_keeps_its_types() {
    let graph = text::parse(include_str!("released/0.1/every.graph")).unwrap();
    let outputs = graph.outputs().iter();
    let types = outputs.map(|output| format!("{}: {}\n", output.name, graph[output.node].ty));
    assert_eq!(
        String::from_iter(types),
        include_str!("released/0.1/every.types")
    );
}

#[test]
fn the_manifests_open_and_lose_no_field() {
    fn is_within(old: &Json, new: &Json) -> bool {
        match (old, new) {
            (Json::Object(old), _) => old.iter().all(|(field, old)| is_within(old, &new[field])),
            (Json::Array(old), Json::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
            }
            _ => old == new,
        }
    }
    for text in MANIFESTS {
        let read = json!(Manifest::from_json(text).unwrap());
        assert!(is_within(&serde_json::from_str(text).unwrap(), &read));
    }
}

#[test]
fn the_manifests_still_plan_a_run_and_name_a_bad_index() {
    let sizes = Sizes::from([("rows".into(), 3), ("n".into(), 50_000)]);
    for text in MANIFESTS {
        let manifest = Manifest::from_json(text).unwrap();
        let plan = manifest.plan(&sizes, &Views::new()).unwrap();
        assert_eq!(
            plan.output_shapes[..3],
            [vec![3, 50_000], vec![50_000], vec![3]]
        );
        assert!(plan.dispatches.len() >= manifest.steps.len());

        let moved = View {
            offset: 4,
            row_stride: None,
        };
        let error = manifest.plan(&sizes, &Views::from([(Slot::Output(0), moved)]));
        assert_eq!(
            error.unwrap_err().message,
            "`y` overwrites `x`, so they must have the same view"
        );

        // The first check found 2^16 at position 2.
        let mut status = vec![Status::RESET; manifest.status.as_ref().unwrap().bytes as usize];
        let words = [2]
            .into_iter()
            .chain((0..64).map(|bit| 2 << 1 | u32::from(bit == 16)));
        status.splice(..260, words.flat_map(u32::to_le_bytes));
        let (_, error) = manifest.index_error(&sizes, &status).unwrap().unwrap();
        assert_eq!(error.to_string(), "ids[2] = 65536 is outside 0..50000");
    }
}
