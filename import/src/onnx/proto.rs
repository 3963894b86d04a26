//! The fields of ONNX's messages that actlow reads, under their own names and numbers.

use super::wire::{field, messages};
use bytes::Bytes;

messages! {
    Model {
        1 ir_version: optional int64 i64,
        7 graph: optional message Graph,
        8 opset_import: repeated message Opset,
        25 functions: repeated message Function,
    }
    Opset {
        1 domain: optional string String,
        2 version: optional int64 i64,
    }
    Function {
        1 name: optional string String,
        4 input: repeated string String,
        5 output: repeated string String,
        7 node: repeated message Node,
        9 opset_import: repeated message Opset,
        10 domain: optional string String,
        11 attribute_proto: repeated message Attribute,
        13 overload: optional string String,
    }
    Graph {
        1 node: repeated message Node,
        2 name: optional string String,
        5 initializer: repeated message Tensor,
        11 input: repeated message ValueInfo,
        12 output: repeated message ValueInfo,
        13 value_info: repeated message ValueInfo,
    }
    Node {
        1 input: repeated string String,
        2 output: repeated string String,
        3 name: optional string String,
        4 op_type: optional string String,
        5 attribute: repeated message Attribute,
        7 domain: optional string String,
        8 overload: optional string String,
    }
    Attribute {
        1 name: optional string String,
        2 f: optional float f32,
        3 i: optional int64 i64,
        4 s: optional bytes Bytes,
        5 t: optional message Tensor,
        6 g: optional message Graph,
        7 floats: repeated float f32,
        8 ints: repeated int64 i64,
        20 kind: optional int32 i32,
        21 ref_attr_name: optional string String,
    }
    Tensor {
        1 dims: repeated int64 i64,
        2 data_type: optional int32 i32,
        4 float_data: packed float f32,
        5 int32_data: packed int32 i32,
        7 int64_data: packed int64 i64,
        8 name: optional string String,
        9 raw_data: optional bytes Bytes,
        10 double_data: packed double f64,
        11 uint64_data: packed uint64 u64,
        13 external_data: repeated message Entry,
        14 data_location: optional int32 i32,
    }
    Entry {
        1 key: optional string String,
        2 value: optional string String,
    }
    ValueInfo {
        1 name: optional string String,
        2 ty: optional message Type,
    }
    Type {
        1 tensor_type: optional message TensorType,
    }
    TensorType {
        1 elem_type: optional int32 i32,
        2 shape: optional message Shape,
    }
    Shape {
        1 dim: repeated message Dimension,
    }
    Dimension {
        1 dim_value: optional int64 i64,
        2 dim_param: optional string String,
    }
}

/// A string field, which is empty if it was left out.
pub fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

/// A domain, with the standard one under its empty name.
pub fn domain(field: &Option<String>) -> &str {
    match text(field) {
        "ai.onnx" => "",
        other => other,
    }
}

impl Node {
    /// The operator, after its domain unless that is the standard one.
    pub fn op(&self) -> String {
        match domain(&self.domain) {
            "" => text(&self.op_type).into(),
            domain => format!("{domain}.{}", text(&self.op_type)),
        }
    }

    /// Its name, or else that of its first output.
    pub fn label(&self) -> &str {
        let mut names = self.name.iter().chain(&self.output);
        names
            .find(|name| !name.is_empty())
            .map_or("", String::as_str)
    }

    /// The names that it reads, and those that its bodies read from around it.
    pub fn reads(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.input.iter().map(String::as_str).collect();
        for body in self
            .attribute
            .iter()
            .filter_map(|attribute| attribute.g.as_ref())
        {
            let reads = body.node.iter().flat_map(Self::reads);
            let local: rustc_hash::FxHashSet<_> = body.defines().collect();
            names.extend(
                reads
                    .chain(body.output.iter().map(|output| text(&output.name)))
                    .filter(|name| !local.contains(name)),
            );
        }
        names.retain(|name| !name.is_empty());
        names
    }

    /// Calls `visit` with each tensor in its attributes and its bodies.
    pub fn tensors<'a>(&'a self, visit: &mut impl FnMut(&'a Tensor)) {
        for attribute in &self.attribute {
            attribute.t.iter().for_each(&mut *visit);
            attribute.g.iter().for_each(|body| body.tensors(visit));
        }
    }
}

impl Graph {
    /// The names of its inputs, its weights and its nodes' outputs.
    pub fn defines(&self) -> impl Iterator<Item = &str> {
        let declared = self
            .input
            .iter()
            .map(|input| &input.name)
            .chain(self.initializer.iter().map(|tensor| &tensor.name));
        declared.map(text).chain(
            self.node
                .iter()
                .flat_map(|node| &node.output)
                .map(String::as_str),
        )
    }

    /// Calls `visit` with each tensor in it, at any depth.
    pub fn tensors<'a>(&'a self, visit: &mut impl FnMut(&'a Tensor)) {
        self.initializer.iter().for_each(&mut *visit);
        self.node.iter().for_each(|node| node.tensors(visit));
    }
}

impl ValueInfo {
    pub fn tensor_type(&self) -> Option<&TensorType> {
        self.ty.as_ref()?.tensor_type.as_ref()
    }
}
