//! Replaces each call by the body of its function, so that the interpreter needs no stack.
//!
//! It knows functions whose head is on one line, whose arguments are registers, and whose one `ret`
//! is last. `ptxas` is the judge of the calling convention.

use std::collections::BTreeMap;

struct Function<'a> {
    /// `None` if the results come back in an array.
    result: Option<&'a str>,
    arguments: Vec<&'a str>,
    body: Vec<&'a str>,
}

/// The lines of `text` with no comments, functions or calls.
pub fn inlined(text: &str) -> Result<Vec<String>, String> {
    let mut lines = (text.lines()).map(|line| line.split("//").next().unwrap_or(line).trim());
    let (mut functions, mut flat) = (BTreeMap::new(), Vec::new());
    while let Some(line) = lines.next() {
        let unknown = || format!("unknown statement `{line}`");
        if let Some(head) = line.strip_prefix(".func ") {
            let (result, name, arguments) = signature(head).ok_or_else(unknown)?;
            let function = Function {
                result: result.starts_with('%').then_some(result),
                arguments,
                body: lines.by_ref().take_while(|line| *line != "ret;").collect(),
            };
            functions.insert(name, function);
        } else if let Some(call) = line.strip_prefix("call ") {
            let (result, name, arguments) = signature(call).ok_or_else(unknown)?;
            let function = functions.get(name).ok_or_else(unknown)?;
            flat.extend(function.called(flat.len(), result, &arguments));
        } else if !line.starts_with(".param .align ") {
            flat.push(line.into());
        }
    }
    Ok(flat)
}

/// The three parts of `(result) name(arguments)`, without any types.
fn signature(text: &str) -> Option<(&str, &str, Vec<&str>)> {
    let [_, result, name, arguments, _] = text.split(['(', ')']).collect::<Vec<_>>()[..] else {
        return None;
    };
    let arguments = arguments
        .split(',')
        .filter_map(|it| it.split_whitespace().last());
    let result = result.split_whitespace().last()?;
    Some((result, name.trim_matches([',', ' ']), arguments.collect()))
}

impl Function<'_> {
    /// The body, with registers that only the call at this `site` has. Each place in an array of
    /// results becomes a register too.
    fn called(&self, site: usize, result: &str, arguments: &[&str]) -> Vec<String> {
        let own = |text: &str| text.replace('%', &format!("%call{site}_"));
        let declare = |name: &str| format!(".reg .b64 {name};");
        let mut lines = Vec::from_iter(self.result.map(|name| declare(&own(name))));
        for (name, value) in self.arguments.iter().map(|name| own(name)).zip(arguments) {
            lines.extend([declare(&name), format!("mov.b64 {name}, {value};")]);
        }
        for line in self.body.iter().map(|line| own(line)) {
            match line
                .split_once(" [results")
                .and_then(|(_, rest)| rest.split_once(", "))
            {
                Some((offset, value)) => {
                    let place = format!("[{result}{offset}");
                    lines.extend([declare(&place), format!("mov.b64 {place}, {value}")]);
                }
                None => lines.push(line),
            }
        }
        lines.extend(
            self.result
                .map(|name| format!("mov.b64 {result}, {};", own(name))),
        );
        lines
    }
}
