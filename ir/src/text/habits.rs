//! Hints for what is written as another language would have it.

use crate::Error;

/// For a token that no rule expects.
pub(super) fn of_token(token: &str) -> Option<&'static str> {
    Some(match token {
        "^" => "a power is written `x ** y`",
        "and" | "&&" => "write `(a) & (b)`",
        "or" | "||" => "write `(a) | (b)`",
        "not" | "!" => "write `~(a)`",
        "if" | "?" => "write `where(condition, a, b)`",
        "//" => "write `floor(a / b)`; a comment begins with `#`",
        "%" => "write `a - b * floor(a / b)`",
        ";" => "each statement takes a line of its own, with no `;`",
        _ => return None,
    })
}

/// For a malformed statement, by its first three tokens.
pub(super) fn of_statement(tokens: [&str; 3]) -> Option<&'static str> {
    Some(match tokens {
        ["import" | "from", ..] => "leave it out: `torch.`, `F.`, `np.` and `math.` need no import",
        ["def" | "class" | "@", ..] => {
            "leave it out, and declare each argument as in `input x: f32[n]`"
        }
        ["return", ..] => "write `output y = ...`",
        ["self", ".", _] => "leave out `self.`",
        [_, "+" | "-" | "*" | "/" | "**", "="] => "write `a = a + b`",
        _ => return None,
    })
}

pub(super) fn subscript() -> Error {
    Error::new("a tensor takes no subscript").with_help(
        "write `slice(x, axis, start, end)` for a part, `x.unsqueeze(axis)` for a new axis, \
         or `.values` after `max`",
    )
}
