//! Graphs with indices, from the command.

use crate::Folder;
use npyz::WriterBuilder;
use npyz::npz::NpzWriter;

/// Writes `in.npz` for the example: row `r` of the table holds `r / 16`, and there are two bags.
fn save_bags(folder: &Folder, ids: [i64; 4]) {
    fn add<T: npyz::AutoSerialize>(
        archive: &mut NpzWriter<impl std::io::Write + std::io::Seek>,
        (name, shape): (&str, &[u64]),
        values: impl IntoIterator<Item = T>,
    ) {
        let array = archive.array(name, Default::default()).unwrap();
        let mut writer = array.default_dtype().shape(shape).begin_nd().unwrap();
        writer.extend(values).unwrap();
        writer.finish().unwrap();
    }
    let mut archive = NpzWriter::create(folder.path("in.npz")).unwrap();
    let table = (0..400_u16).map(|at| f32::from(at / 4) / 16.0);
    add(&mut archive, ("table", &[100, 4]), table);
    add(&mut archive, ("ids", &[4]), ids);
    add(&mut archive, ("offsets", &[2]), [0_i64, 3]);
}

#[test]
fn an_id_past_the_table_is_an_error_and_not_a_silent_result() {
    let folder = Folder::with_example("embedding_bag.graph");
    let run = |file: &str, how: &str, status| {
        folder.actlow(
            &format!("run {file} --inputs in.npz -o out.npz {how}"),
            status,
        )
    };
    save_bags(&folder, [0, 2, 100, 2]);
    for how in ["--device reference", "--device sim", "--as-written"] {
        let stderr = run("embedding_bag.graph", how, 1).stderr;
        assert!(
            stderr.contains("error: ids[2] = 100 is outside 0..100"),
            "{stderr}"
        );
        assert!(!folder.path("out.npz").exists());
    }

    // The fault: with no check, the id is taken in silence.
    folder.write(
        "unchecked.graph",
        "input table: f32[100, 4]\ninput ids: i64[n]\n\
         output rows = gather_or_zero(table, reshape(cast(ids, i32), [n, 1]), 0)",
    );
    run("unchecked.graph", "", 0);
    assert_eq!(folder.load::<f32>("rows").1[8..12], [0.0; 4]);

    save_bags(&folder, [0, 2, 99, 2]);
    run("embedding_bag.graph", "", 0);
    let pooled = [[101.0 / 16.0; 4], [2.0 / 16.0; 4]].concat();
    assert_eq!(folder.load::<f32>("pooled").1, pooled);
    let mut uses = [[0.0; 4]; 100];
    (uses[0], uses[2], uses[99]) = ([1.0; 4], [2.0; 4], [1.0; 4]);
    assert_eq!(folder.load::<f32>("slope").1, uses.concat());
}

#[test]
fn a_sweep_draws_indices_and_offsets_that_pass_their_checks() {
    let folder = Folder::with_graph(
        "input w: f32[5, 2] in [-9, 9]\ninput ids: i64[n]\ninput offsets: i32[3]\n\
         output y = embedding_bag(ids - 1, w, offsets, mode=\"max\")",
    );
    let report = folder
        .actlow("sweep g.graph --target ptx --samples 400 --json", 0)
        .json();
    assert_eq!(report["max_ulp"], 0.0);
}
