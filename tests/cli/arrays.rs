//! Data goes in and out of `.npz` files unharmed.

use crate::{Ended, Folder};
use npyz::half::f16;

/// Copies the array of this name from a file that NumPy wrote: see `data/make.py`.
fn copied(name: &str, ty: &str, status: i32) -> (Folder, Ended) {
    let folder = Folder::with_graph(&format!("input {name}: {ty}\noutput y = {name}\n"));
    folder.write("in.npz", include_bytes!("data/arrays.npz"));
    let ended = folder.actlow(
        "run g.graph --target ptx --inputs in.npz -o out.npz",
        status,
    );
    assert_eq!(folder.path("out.npz").exists(), status == 0);
    (folder, ended)
}

#[test]
fn every_layout_and_width_gives_the_same_elements() {
    let grid: Vec<_> = (0..24_u8).map(f32::from).collect();
    for name in [
        "plain",
        "fortran",
        "big_endian",
        "double",
        "half",
        "long",
        "byte",
    ] {
        let (folder, ended) = copied(name, "f32[a, b, 4]", 0);
        assert_eq!(folder.load("y"), (vec![2, 3, 4], grid.clone()), "{name}");
        let is_f32 = matches!(name, "plain" | "fortran" | "big_endian");
        assert_eq!(
            ended.stderr.contains("it converts exactly"),
            !is_f32,
            "{name}"
        );
    }
}

#[test]
fn each_type_and_rank_comes_back() {
    assert_eq!(
        copied("empty", "f32[n, 4]", 0).0.load::<f32>("y"),
        (vec![0, 4], vec![])
    );
    assert_eq!(
        copied("scalar", "f32[]", 0).0.load("y"),
        (vec![], vec![2.5_f32])
    );
    assert_eq!(
        copied("scalar", "f16[]", 0).0.load::<f16>("y").1,
        [f16::from_f32(2.5)]
    );
    assert_eq!(
        copied("truths", "bool[2]", 0).0.load::<bool>("y").1,
        [true, false]
    );
    assert_eq!(
        copied("wide", "i64[2]", 0).0.load::<i64>("y").1,
        [(1 << 53) + 1, -1]
    );
    assert_eq!(
        copied("long", "i32[2, 3, 4]", 0).0.load::<i32>("y").1,
        Vec::from_iter(0..24)
    );
}

#[test]
fn bf16_travels_as_f32() {
    let (folder, ended) = copied("scalar", "bf16[]", 0);
    assert_eq!(
        (folder.load::<f32>("y").1, ended.stderr),
        (vec![2.5], String::new())
    );
    let (folder, ended) = copied("tenth", "bf16[2] in [0, inf]", 0);
    assert_eq!(folder.load::<f32>("y").1, [205.0 / 2048.0, f32::INFINITY]);
    assert!(ended.stderr.contains("rounds 1 of 2 elements"));
}

#[test]
fn data_that_does_not_match_is_refused_by_name() {
    let cases = [
        ("absent", "f32[n]"),
        ("plain", "f32[n]"),
        ("plain", "f32[2, 3, 5]"),
        ("plain", "f32[n, n, 4]"),
        ("huge", "f32[2]"),
        ("tenth", "i32[2]"),
        ("wide", "i32[2]"),
        ("byte", "bool[2, 3, 4]"),
        ("words", "f32[1]"),
    ];
    insta::assert_snapshot!(
        cases
            .map(|(name, ty)| copied(name, ty, 2).1.stderr)
            .concat()
    );
}

#[test]
fn a_damaged_file_is_refused() {
    let folder = Folder::with_graph("input x: f32[n]\noutput y = x\n");
    folder.save(
        &[64],
        &std::array::from_fn::<_, 64, _>(|index| (index as f32).sqrt()),
    );
    let whole = std::fs::read(folder.path("in.npz")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped[..], &whole[..whole.len() / 2], b"", b"1, 2, 3"] {
        folder.write("in.npz", damaged);
        let ended = folder.actlow(
            "run g.graph --device reference --inputs in.npz -o out.npz",
            2,
        );
        assert!(ended.stderr.starts_with("error: cannot read") && ended.stderr.contains("in.npz"));
        assert_eq!(folder.listing("."), ["g.graph", "in.npz"]);
    }
}

#[test]
fn an_npy_file_is_the_only_input_or_output() {
    let folder = Folder::with_graph("input x: f32[a, b, 4]\noutput y = -x\n");
    folder.write("in.NPY", include_bytes!("data/fortran_big_endian.npy"));
    let ended = folder.actlow("run g.graph --target ptx --inputs in.NPY -o out.npy", 0);
    assert!(
        ended
            .stderr
            .contains("its data is f64; it converts exactly")
    );
    let written = std::fs::read(folder.path("out.npy")).unwrap();
    let written = npyz::NpyFile::new(&written[..]).unwrap();
    assert_eq!(written.shape(), [2, 3, 4]);
    let negated = Vec::from_iter((0..24_u8).map(|it| -f32::from(it)));
    assert_eq!(written.into_vec::<f32>().unwrap(), negated);

    for graph in [
        "input x: f32[a, b, 4]\ninput w: f32[]\noutput y = w * x",
        "input x: f32[a, b, 4]\noutput y = x\noutput z = x",
    ] {
        folder.write("g.graph", graph);
        let line = "run g.graph --device reference --inputs in.NPY -o two.npy";
        folder.assert_refuses(line, "holds several, by name");
    }
}

#[test]
fn a_safetensors_file_holds_bf16_as_it_is() {
    let folder =
        Folder::with_graph("input x: bf16[2]\ninput i: i32[]\noutput y = x * cast(i, bf16)");
    folder.write("in.safetensors", include_bytes!("data/arrays.safetensors"));
    let line = "run g.graph --target ptx --inputs in.safetensors -o out.safetensors";
    let notes = folder.actlow(line, 0).stderr;
    assert_eq!(
        notes.trim(),
        "note: `i` is declared i32, but its data is i64; it converts exactly"
    );
    let written = std::fs::read(folder.path("out.safetensors")).unwrap();
    let written = safetensors::SafeTensors::deserialize(&written).unwrap();
    let y = written.tensor("y").unwrap();
    assert_eq!((y.dtype(), y.shape()), (safetensors::Dtype::BF16, &[2][..]));
    // 4.5 and -6.
    assert_eq!(y.data(), [0x90, 0x40, 0xc0, 0xc0]);
}

#[test]
fn integers_convert_by_their_exact_values() {
    assert_eq!(
        copied("unsigned", "i64[1]", 0).0.load::<i64>("y").1,
        [(1 << 62) + 1]
    );
    assert!(
        copied("wide", "f32[2]", 0)
            .1
            .stderr
            .contains("rounds 1 of 2")
    );
    for name in ["unsigned_top", "double_top"] {
        assert!(copied(name, "i64[1]", 2).1.stderr.contains("does not fit"));
    }
}

#[test]
fn results_never_replace_what_the_run_reads() {
    let source = "input x: f32[n]\noutput y = x + 1\n";
    let folder = Folder::with_graph(source);
    folder.save(&[1], &[2.0]);
    for output in ["g.graph", "./in.npz"] {
        folder.actlow(&format!("run g.graph --inputs in.npz -o {output}"), 2);
    }
    assert_eq!(folder.read("g.graph"), source);
    folder.actlow("run g.graph --inputs in.npz -o out.npz", 0);
    assert_eq!(folder.load::<f32>("y").1, [3.0]);
}
