//! The examples at the end of each `--help`. A test runs them all.

pub const ACTLOW: &str = "\
A graph file, gelu.graph:
  input x: f32[n]
  output y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))

Examples:
  # Show the input at which it fails on Metal, and exit with 1
  actlow check gelu.graph --target metal
  # Write proved kernels for every target
  actlow lower gelu.graph -o kernels

Exit status: 0 for success, 1 for a finding, \
2 for a wrong call, an unreadable file, a missing device or a tensor past its limits.";

pub const CHECK: &str = "\
Examples:
  # Prove it on every target, for inputs in a range
  actlow check gelu.graph --range x=-9..9
  # Write a page to look at, and exit with 1
  actlow check gelu.graph --target metal --html report.html
  # Accept today's findings, and from then on fail only on new ones
  actlow check gelu.graph model.onnx --baseline accepted.json --update-baseline
  actlow check gelu.graph model.onnx --baseline accepted.json --fail-on refuted";

pub const LOWER: &str = "\
Examples:
  # Write kernels for one target, or nothing unless they are proved
  actlow lower gelu.graph --target ptx --arch sm_90 --require-proof -o kernels
  # In CI, see that the committed kernels are still what that gives
  actlow lower gelu.graph --target ptx --arch sm_90 -o kernels --check
  # Write kernels for each activation, softmax and norm of a model
  actlow lower model.onnx --target wgsl -o regions";

pub const RUN: &str = "\
Examples:
  # See what Metal makes of the formula; numpy.savez('in.npz', x=x) writes the data
  actlow run gelu.graph --inputs in.npz -o out.npz --target metal --as-written
  # Compute the right values
  actlow run gelu.graph --inputs in.npz -o right.npz --device reference";

pub const STABILIZE: &str = "\
Examples:
  # Mend a graph or a model that another compiler will run
  actlow stabilize gelu.graph --target metal -o mended.graph
  actlow stabilize model.onnx --target metal -o mended.onnx";

pub const EXPLAIN: &str = "\
Examples:
  # Show the rewrites, and the launches at one size
  actlow explain gelu.graph --target metal --dim n=4096";

pub const SWEEP: &str = "\
Examples:
  # Draw the error as written beside the error as lowered
  actlow sweep gelu.graph --target metal --samples 10000 --plot error.svg
  # Try every float in a range
  actlow sweep gelu.graph --target metal --exhaustive --range x=10..10.01";

pub const BENCH: &str = "\
Examples:
  # Time the kernels on whatever GPU wgpu finds
  actlow bench gelu.graph --device wgpu --dim n=262144";

pub const DETERMINISM: &str = "\
Examples:
  # Compare the bits of three runs of a graph
  actlow determinism gelu.graph --target ptx --runs 3 --dim n=1000
  # Do so for one of the built-in operators
  actlow determinism --device wgpu --only index_add";

pub const FMT: &str = "\
Examples:
  # Tidy a file in place
  actlow fmt gelu.graph -o gelu.graph";

pub const TARGETS: &str = "\
A target file, mine.toml:
  extends = \"metal\"
  precise = [\"tanh\", \"exp\"]

Examples:
  # List the targets and the devices
  actlow targets
  # Say what a target file changes
  actlow targets --target mine.toml";

pub const COMPLETIONS: &str = "\
Examples:
  # Install them for one user
  actlow completions bash > ~/.local/share/bash-completion/completions/actlow
  actlow completions fish > ~/.config/fish/completions/actlow.fish
  # Put this file in a folder of zsh's $fpath
  actlow completions zsh > _actlow";
