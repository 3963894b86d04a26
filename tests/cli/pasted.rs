//! `fmt` and `stabilize` keep a file as its author has it.

use crate::Folder;

/// As Notepad saves it, with a tab, trailing spaces and no final newline.
const BEFORE: &str = "\u{feff}# Größe — 大小\r\ninput x:\tf32[n] in [-1_000, 1E3]  \r\n\
    σ = np.var(x) * .5 + 1.\r\n";
const FAULTY: &str = "output y = torch.exp(x) / (1 + x.exp())";
const AFTER: &str = "  # naïve\r\noutput z = torch.sqrt(σ)";

#[test]
fn only_the_faulty_statement_changes() {
    let folder = Folder::with_graph(&[BEFORE, FAULTY, AFTER].concat());
    folder.actlow("stabilize g.graph -o mended.graph --target ptx", 0);
    let mended = folder.read("mended.graph");
    assert!(
        mended.starts_with(BEFORE) && mended.ends_with(AFTER),
        "{mended}"
    );
    assert!(!mended.contains(FAULTY) && !mended.replace("\r\n", "").contains('\n'));

    folder.actlow("fmt g.graph -o tidy.graph", 0);
    assert_eq!(
        folder.read("tidy.graph"),
        format!(
            "# Größe — 大小\ninput x: f32[n] in [-1_000, 1e3]\nσ = np.var(x) * 0.5 + 1.0\n\
             {FAULTY}  # naïve\noutput z = torch.sqrt(σ)\n"
        )
    );

    // NumPy's variance of these is 16, and PyTorch's 32.
    folder.save(&[2], &[0.0, 8.0]);
    for file in ["g", "mended", "tidy"] {
        let line = format!("run {file}.graph --device reference --inputs in.npz -o out.npz");
        folder.actlow(&line, 0);
        assert_eq!(folder.load::<f32>("z").1, [3.0], "{file}");
        assert_eq!(folder.load::<f32>("y").1[0], 0.5, "{file}");
    }
}
