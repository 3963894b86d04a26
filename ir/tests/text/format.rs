//! Formatting changes the layout and nothing else.

use crate::{assert_same, parsed};
use actlow_ir::text;

#[test]
fn comments_and_paragraphs_survive() {
    let untidy = "\u{feff}\n\n  # Title  \r\n\r\n\r\ninput x:f32[ n,4 ]in[-1E3,1.]#data\ndim n in[1,8]\n\n\n\
                  \t# Why.\nu=((x*x))+(.5*x)\nv = (u -   # kept\n     1)\n\
                  output y=sum((v),\n  axis = -1,keepdims=True,)   # last\n\n# End.";
    let tidy = "# Title\n\ninput x: f32[n, 4] in [-1e3, 1.0]  #data\ndim n in [1, 8]\n\n\
                # Why.\nu = x * x + 0.5 * x\nv = (u -   # kept\n     1)\n\
                output y = sum(v, axis=-1, keepdims=true)  # last\n\n# End.\n";
    assert_eq!(text::format(untidy).unwrap(), tidy);
    assert_eq!(text::format(tidy).unwrap(), tidy);
    assert_same(&parsed(untidy), &parsed(tidy));
}

#[test]
fn parentheses_that_matter_stay() {
    for expression in [
        "x - (x - 1)",
        "x + (x + 1)",
        "x / (x * 2)",
        "(-x) ** 2",
        "-x ** -x",
        "(x ** x) ** x",
        "x ** x ** x",
        "-(x + 1) * x",
        "(x < 0) == (x < 1)",
        "0 < x < 1",
        "~((x < 0) | (x > 1)) & (x != 2)",
    ] {
        let source = format!("input x: f32[n]\noutput y = {expression}\n");
        assert_eq!(text::format(&source).unwrap(), source);
    }
}
