//! `--html`

use crate::Folder;

impl Folder {
    /// The page that `line` writes, which must stand alone and link only to what it holds.
    #[track_caller]
    fn page(&self, line: &str, status: i32) -> String {
        self.actlow(&format!("{line} --html page.html"), status);
        let page = self.read("page.html");
        for outside in [
            "<script", "<link", "<img", " src=", "url(", "@import", "://",
        ] {
            assert!(!page.contains(outside), "{outside}");
        }
        for link in page.split("href=\"").skip(1) {
            let id = link.split('"').next().unwrap().strip_prefix('#').unwrap();
            assert_eq!(page.matches(&format!("id=\"{id}\"")).count(), 1, "{id}");
        }
        page
    }
}

/// What a reader sees of some markup.
fn text(markup: &str) -> String {
    let pieces = markup
        .split('<')
        .filter_map(|it| Some(it.split_once('>')?.1));
    let text = pieces.collect::<String>().replace("&quot;", "\"");
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

#[track_caller]
fn assert_shows(page: &str, parts: &[&str]) {
    let text = text(page);
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "{part}"));
}

#[test]
fn a_page_has_the_fault_the_ranges_the_cure_the_plot_and_the_kernels() {
    let folder = Folder::with_example("gelu_new.graph");
    let page = folder.page("lower gelu_new.graph --target metal,ptx -o out", 0);
    let rules = folder
        .actlow(
            "lower gelu_new.graph --target metal,ptx -o out --check --json",
            0,
        )
        .json();
    assert_shows(
        &page,
        &[
            "Lowered, it is proved on every target",
            "x = 10.1 gives NaN; the right value is 10.1",
            "past f32",
            rules["rewrites"][0]["summary"].as_str().unwrap(),
            "as written: at most",
            &folder.read("out/metal/gelu_new_k0.metal"),
            &folder.read("out/ptx/gelu_new_k2.ptx"),
        ],
    );
    assert!(page.contains("title=\"tanh overflows on metal\">tanh(u)</mark>"));
    assert_eq!(page.matches("<svg").count(), 2);
    assert_eq!(
        folder.page("check gelu_new.graph --target metal,ptx", 1),
        page
    );
}

#[test]
fn a_value_is_held_to_the_limit_of_its_own_type() {
    let source = |dtype| format!("input x: {dtype}[n] in [0, 300]\noutput y = x * x\n");
    let page = |dtype, status| {
        Folder::with_graph(&source(dtype)).page("check g.graph --target ptx", status)
    };
    assert_shows(&page("f16", 1), &["[0, 300] f16", "[0, 90000] past f16"]);
    assert!(!page("f32", 0).contains("class=\"beyond\""));
}

#[test]
fn many_files_show_what_applies_to_each() {
    let folder = Folder::with_model("input x f32 [n]\nact = Tanh x\noutput act");
    let rows = "input x: f32[r, 8]\ninput w: f32[8] in [-1, 1]\noutput y = sum(softmax(x, axis=1) * w, axis=1)\n";
    folder.write("rows.graph", rows);
    folder.write(
        "huge.graph",
        "input x: f32[16384, 4096]\noutput y = max(x, axis=1)\n",
    );
    folder.write("typo.graph", "output y = x\n");
    let page = folder.page(
        "check rows.graph huge.graph typo.graph m.onnx --target metal",
        2,
    );
    let chapters: Vec<_> = page.split("<article").skip(1).collect();
    assert_shows(
        chapters[0],
        &[
            "input w: f32[8]",
            "against the exact result",
            "kernel void rows_k0",
        ],
    );
    assert_shows(chapters[1], &["It was not measured", "kernel void huge_k0"]);
    assert_shows(chapters[2], &["unknown name `x`"]);
    assert_shows(
        chapters[3],
        &["Tanh", "at node /act", "kernel void", "tanh_0_k0"],
    );
    assert_shows(
        &folder.page("lower m.onnx --target ptx -o out", 0),
        &[&folder.read("out/tanh_0/tanh_0_k0.ptx")],
    );
}

#[test]
fn a_users_text_stays_text() {
    let folder = Folder::new();
    let comment = "# </style><script>alert(\"σ\")</script>";
    folder.write(
        "<b>.graph",
        format!("{comment}\r\ninput σ: f32[n]\r\noutput y = sqrt(\r\n\tσ)"),
    );
    let page = folder.page("check <b>.graph --target ptx", 1);
    assert_shows(&page, &[comment, "<b>.graph"]);
    assert!(page.contains("\tσ)</mark>") && !page.contains('\r'));
}

#[test]
fn a_refusal_still_has_a_page_and_a_page_replaces_no_source() {
    let folder = Folder::with_graph("input x: f32[n]\noutput y = exp(x)\n");
    let page = folder.page("lower g.graph --target ptx --require-proof -o out", 1);
    assert_shows(
        &page,
        &["Lowered, it is refuted on ptx", "does not fit f32"],
    );
    folder.actlow("check --html g.graph g.graph", 2);
    folder.actlow("lower g.graph -o out --check --html other.html", 2);
    assert_eq!(folder.listing("."), ["g.graph", "page.html"]);
}
