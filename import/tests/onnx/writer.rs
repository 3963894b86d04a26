//! Writes small ONNX files from text, with no help from the code under test.
//!
//! ```text
//! opset 18
//! input x f32 [batch,4]
//! weight w f16 [4] 1 2 3 4       values repeat to fill the shape; or `@file+offset` for external data
//! s = Slice x [0] [2] [1]        a list of integers or a number is a weight; `_` is left out
//! y = Softmax s axis=-1          the node is named `/y`
//! graph yes {                    a body for `then_branch=yes`
//! function Act a -> b {          called as `local.Act`; `alpha=$beta` refers to an attribute
//! }
//! output y
//! ```

use std::collections::HashMap;

pub fn model(text: &str) -> Vec<u8> {
    let mut writer = Writer {
        opset: 18,
        ..Writer::default()
    };
    let mut lines = text
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let graph = writer.graph(&mut lines, 1);
    [
        int(1, 10),
        field(7, graph),
        writer.opsets(8),
        writer.functions,
    ]
    .concat()
}

/// A length-delimited field.
pub fn field(tag: u64, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let contents = contents.as_ref();
    [
        varint(tag << 3 | 2),
        varint(contents.len() as u64),
        contents.into(),
    ]
    .concat()
}

fn int(tag: u64, value: i64) -> Vec<u8> {
    [varint(tag << 3), varint(value as u64)].concat()
}

fn varint(value: u64) -> Vec<u8> {
    match value {
        0..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

fn all<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> Vec<u8>) -> Vec<u8> {
    items.into_iter().flat_map(each).collect()
}

/// The items of `[a,b]`.
pub fn items(list: &str) -> Vec<&str> {
    list.split(['[', ',', ']'])
        .filter(|item| !item.is_empty())
        .collect()
}

fn element_type(name: &str) -> i64 {
    let names = "? f32 u8 i8 ? ? i32 i64 ? bool f16 f64 ? ? ? ? bf16 f8";
    names.split(' ').position(|known| known == name).unwrap() as i64
}

fn tensor(name: &str, ty: &str, shape: &str, values: &[&str]) -> Vec<u8> {
    let shape: Vec<i64> = items(shape)
        .iter()
        .map(|size| size.parse().unwrap())
        .collect();
    let element = |value: &&str| {
        let x: f64 = value.parse().unwrap();
        match ty {
            "f32" => (x as f32).to_le_bytes().to_vec(),
            "f16" => half::f16::from_f64(x).to_le_bytes().to_vec(),
            "bf16" => half::bf16::from_f64(x).to_le_bytes().to_vec(),
            "i32" => (x as i32).to_le_bytes().to_vec(),
            "i64" => (x as i64).to_le_bytes().to_vec(),
            _ => vec![x as i64 as u8],
        }
    };
    let count = shape.iter().product::<i64>() as usize;
    let entry = |key, value| field(13, [field(1, key), field(2, value)].concat());
    let data = match values
        .first()
        .and_then(|value| value.strip_prefix('@')?.split_once('+'))
    {
        Some((file, offset)) => {
            [entry("location", file), entry("offset", offset), int(14, 1)].concat()
        }
        None => field(
            9,
            all(values.iter().cycle().take(count.max(values.len())), element),
        ),
    };
    [
        all(shape, |size| int(1, size)),
        int(2, element_type(ty)),
        field(8, name),
        data,
    ]
    .concat()
}

fn declaration(words: &[&str]) -> Vec<u8> {
    let [name, ty, shape, ..] = words else {
        return field(1, words[0]);
    };
    let dim = |size: &str| field(1, size.parse().map_or(field(2, size), |size| int(1, size)));
    let tensor = [int(1, element_type(ty)), field(2, all(items(shape), dim))].concat();
    [field(1, name), field(2, field(1, tensor))].concat()
}

#[derive(Default)]
struct Writer {
    opset: i64,
    bodies: HashMap<String, Vec<u8>>,
    functions: Vec<u8>,
    literals: usize,
}

impl Writer {
    fn opsets(&self, tag: u64) -> Vec<u8> {
        let domains = [("", self.opset), ("com.microsoft", 1), ("local", 1)];
        all(domains, |(domain, version)| {
            field(tag, [field(1, domain), int(2, version)].concat())
        })
    }

    /// The lines up to a closing brace, with each node under `node_tag`.
    fn graph(&mut self, lines: &mut dyn Iterator<Item = Vec<&str>>, node_tag: u64) -> Vec<u8> {
        let mut bytes = if node_tag == 1 {
            field(2, "graph")
        } else {
            Vec::new()
        };
        while let Some(words) = lines.next() {
            match words[..] {
                ["}"] => break,
                [] | ["#" | "expect", ..] => {}
                ["opset", version] => self.opset = version.parse().unwrap(),
                ["input", ..] => bytes.extend(field(11, declaration(&words[1..]))),
                ["output", ..] => bytes.extend(field(12, declaration(&words[1..]))),
                ["weight", name, ty, shape, ref values @ ..] => {
                    bytes.extend(field(5, tensor(name, ty, shape, values)))
                }
                ["graph", name, "{"] => {
                    let body = self.graph(lines, 1);
                    self.bodies.insert(name.into(), body);
                }
                ["function", name, ref inputs @ .., "->", output, "{"] => {
                    let heading = [
                        field(1, name),
                        field(10, "local"),
                        all(inputs, |name| field(4, name)),
                        field(5, output),
                    ];
                    let function =
                        [heading.concat(), self.graph(lines, 7), self.opsets(9)].concat();
                    self.functions.extend(field(25, function));
                }
                _ => bytes.extend(self.node(&words, node_tag)),
            }
        }
        bytes
    }

    /// A node, after a `Constant` for each literal that it reads.
    fn node(&mut self, words: &[&str], tag: u64) -> Vec<u8> {
        let (outputs, rest) = words.split_at(words.iter().position(|&word| word == "=").unwrap());
        let (domain, op) = rest[1].rsplit_once('.').unwrap_or(("", rest[1]));
        let mut node = [
            all(outputs, |name| field(2, name)),
            field(3, format!("/{}", outputs[0])),
            field(4, op),
            field(7, domain),
        ]
        .concat();
        let mut constants = Vec::new();
        for &word in &rest[2..] {
            let literal = match word {
                _ if word.starts_with('[') => Some(tensor(
                    "",
                    "i64",
                    &format!("[{}]", items(word).len()),
                    &items(word),
                )),
                _ if word.parse::<f64>().is_ok() => Some(tensor("", "f32", "[]", &[word])),
                _ => None,
            };
            node.extend(match (literal, word.split_once('=')) {
                (Some(literal), _) => {
                    self.literals += 1;
                    let (name, value) = (
                        format!("literal{}", self.literals),
                        [field(1, "value"), field(5, literal), int(20, 4)].concat(),
                    );
                    constants.extend(field(
                        tag,
                        [field(2, &name), field(4, "Constant"), field(5, value)].concat(),
                    ));
                    field(1, name)
                }
                (_, Some((name, value))) => {
                    field(5, [field(1, name), self.attribute(value)].concat())
                }
                _ => field(1, if word == "_" { "" } else { word }),
            });
        }
        [constants, field(tag, node)].concat()
    }

    fn attribute(&self, value: &str) -> Vec<u8> {
        let (contents, kind) = match (value.parse::<i64>(), value.parse::<f32>()) {
            (Ok(whole), _) => (int(3, whole), 2),
            (_, Ok(float)) => ([&[2 << 3 | 5], &float.to_le_bytes()[..]].concat(), 1),
            _ if value.starts_with('[') => {
                (all(items(value), |item| int(8, item.parse().unwrap())), 7)
            }
            _ if value.starts_with('$') => (field(21, &value[1..]), 1),
            _ => self
                .bodies
                .get(value)
                .map_or((field(4, value), 3), |body| (field(6, body), 5)),
        };
        [contents, int(20, kind)].concat()
    }
}
