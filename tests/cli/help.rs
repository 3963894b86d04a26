//! The examples in `--help` and in the command's manual, completions, and colour.

use crate::Folder;
use std::process::Command;

/// Runs each line of `text` that calls actlow. It must succeed, unless its comment says otherwise.
fn run_examples(folder: &Folder, text: &str) -> usize {
    let (mut status, mut count) = (0, 0);
    for line in text.lines().map(str::trim) {
        if line.starts_with('#') {
            status = i32::from(line.ends_with("and exit with 1"));
        } else if let Some(words) = line.strip_prefix("actlow ") {
            folder.actlow(words.split(" > ").next().unwrap(), status);
            count += 1;
        }
    }
    count
}

/// Writes the file that a help text shows, if it shows one.
fn write_shown(folder: &Folder, help: &str) {
    for paragraph in help.split("\n\n").filter(|it| it.starts_with("A ")) {
        let (heading, text) = paragraph.split_once(":\n").unwrap();
        folder.write(heading.rsplit(' ').next().unwrap(), text);
    }
}

fn blocks(page: &str, language: &str) -> String {
    let blocks = page.split("```").filter_map(|it| it.strip_prefix(language));
    blocks.collect()
}

impl Folder {
    /// A folder that holds what the examples name: `gelu.graph`, `model.onnx` and `in.npz`.
    pub fn with_gelu() -> Self {
        let folder = Self::with_model(
            "input x f32 [n]\ny = Tanh x\ne = Exp x\nd = Add e 1\nz = Log d\noutput y\noutput z",
        );
        std::fs::rename(folder.path("m.onnx"), folder.path("model.onnx")).unwrap();
        write_shown(&folder, &folder.actlow("--help", 0).stdout);
        folder.save(&[2], &[1.0, 50.0]);
        folder
    }
}

#[test]
fn every_help_has_examples_that_work() {
    let commands = Folder::new().commands();
    for command in commands.iter().map(String::as_str).chain([""]) {
        let folder = Folder::with_gelu();
        let help = folder.actlow(&format!("{command} --help"), 0).stdout;
        write_shown(&folder, &help);
        let (_, examples) = help.split_once("\nExamples:\n").expect(command);
        assert!(
            run_examples(&folder, examples) > 0 && examples.contains(&format!("actlow {command}"))
        );
    }
}

#[test]
fn the_manuals_examples_work() {
    let targets = include_str!("../../docs/targets.md");
    for page in [
        include_str!("../../docs/command.md"),
        include_str!("../../docs/ci.md"),
        targets,
    ] {
        let folder = Folder::with_gelu();
        folder.write("ptx-fast.toml", blocks(targets, "toml"));
        assert!(run_examples(&folder, &blocks(page, "sh")) > 1);
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_options_and_targets() {
    let folder = Folder::new();
    let script = folder.actlow("completions bash", 0).stdout;
    for (words, expected) in [
        ("sta", "stabilize"),
        ("check --fail", "--fail-on"),
        ("lower --target metal-s", "metal-safe"),
    ] {
        let ask = format!(
            "COMP_WORDS=(actlow {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _actlow actlow ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}
             echo ${{COMPREPLY[*]}}"
        );
        folder.write("ask.sh", format!("{script}\n{ask}"));
        let output = Command::new("bash").arg(folder.path("ask.sh")).output();
        assert_eq!(
            String::from_utf8_lossy(&output.unwrap().stdout).trim(),
            expected
        );
    }
}

/// util-linux's `script` lends a terminal.
#[cfg(target_os = "linux")]
#[test]
fn colour_is_for_a_terminal_that_has_not_declined_it() {
    let folder = Folder::with_graph("input x: f32[n]\noutput y = tanh(x)\n");
    let is_coloured = |line: &str| {
        let mut script = Command::new("script");
        script
            .args(["-qc", line, "/dev/null"])
            .current_dir(&folder.0);
        script
            .env("ACTLOW", env!("CARGO_BIN_EXE_actlow"))
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh");
        for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
            script.env_remove(name);
        }
        let shown = script.output().unwrap().stdout;
        assert!(shown.len() > 40, "{line}");
        shown.contains(&0x1b)
    };
    // A report, an error, and clap's own text.
    for words in [
        "check g.graph --target metal",
        "check absent.graph",
        "--help",
    ] {
        assert!(is_coloured(&format!("$ACTLOW {words}")), "{words}");
        assert!(
            !is_coloured(&format!("NO_COLOR=1 $ACTLOW {words}")),
            "{words}"
        );
        assert!(
            !is_coloured(&format!("$ACTLOW {words} 2>&1 | cat")),
            "{words}"
        );
        assert!(
            is_coloured(&format!("CLICOLOR_FORCE=1 $ACTLOW {words} 2>&1 | cat")),
            "{words}"
        );
    }
    assert!(!is_coloured("$ACTLOW check g.graph --target metal --json"));
}
