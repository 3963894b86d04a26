//! A name stays text in reports, plots and the names of files.

use crate::Folder;

/// It would set a terminal's title, clear its screen, and start a line of its own.
pub const UNRULY: &str = "\x1b]0;title\x07\x1b[2J\r\nforged:";

impl Folder {
    /// What `actlow` would show on a terminal, which must hold no command for it but colours.
    #[track_caller]
    pub fn shown(&self, line: &str, file: &str, status: i32) -> String {
        let mut command = self.command(line);
        command.arg(file).env_remove("NO_COLOR");
        let output = command.env("CLICOLOR_FORCE", "1").output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{shown:?}");
        for sequence in ["\x1b]", "\x07", "\x1b[2J", "\r", "\nforged"] {
            assert!(!shown.contains(sequence), "{line}\n{shown:?}");
        }
        shown
    }
}

#[test]
fn a_files_name_is_only_text() {
    let (folder, file) = (Folder::new(), format!("<script>'\"&*{UNRULY}é.graph"));
    folder.write(&file, "input x: f32[n]\noutput y = exp(x)  # \x1b[2J\x07\n");
    folder.write("other.graph", "output y = 1");
    assert!(
        folder
            .shown("check --target ptx", &file, 1)
            .contains("<script>'\"&*")
    );
    folder.shown("check --target ptx other.graph", &file, 1);
    folder.shown("explain --target ptx", &file, 0);
    folder.shown("check", &format!("absent{file}"), 2);

    folder.shown("lower --target wgsl -o out", &file, 0);
    for name in folder.listing("out") {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.".contains(it);
        assert!(name.chars().all(is_plain), "{name}");
    }

    folder.write(&file, "input x: f16[n]\noutput y = abs(x)\n");
    folder.shown("sweep --target ptx --samples 64 --plot plot.svg", &file, 0);
    let plot = folder.read("plot.svg");
    assert!(plot.contains("&lt;script&gt;") && !plot.contains("<script"));
    assert!(
        !plot.contains(|it: char| it.is_control() && it != '\n'),
        "{plot:?}"
    );
}

#[test]
fn files_with_no_ascii_letter_get_names_of_their_own() {
    let folder = Folder::new();
    for name in ["激活", "函数"] {
        folder.write(
            &format!("{name}.graph"),
            "input x: f32[n]\noutput y = x + 1\n",
        );
        let line = format!("lower {name}.graph --target wgsl --emit function -o {name}");
        folder.actlow(&line, 0);
    }
    assert_eq!(folder.listing("激活"), ["u6fc0u6d3b_fn.wgsl"]);
    assert_eq!(folder.listing("函数"), ["u51fdu6570_fn.wgsl"]);
}
