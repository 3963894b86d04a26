//! ONNX models: reading them into a [`Net`], and writing them back with some nodes replaced.

mod assumptions;
mod call;
mod functions;
mod inline;
mod inputs;
mod mend;
mod ops;
mod order;
mod proto;
mod tensor;
mod translate;
mod wire;

pub use inputs::Input;
pub use mend::{Excerpt, Patch, Source};

use crate::net::Net;
use actlow_ir::{Error, Interval, Tensor};
use bytes::Bytes;
use prost::Message;
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Component::CurDir, Path};

/// A well-formed model, and the promises on its inputs. A clone shares the weights.
#[derive(Clone, Debug)]
pub struct Model {
    proto: proto::Model,
    files: tensor::Files,
    inputs: Vec<Input>,
    dims: BTreeMap<String, Interval>,
}

impl Model {
    /// Reads the contents of an `.onnx` file, whose weights then stay where they are.
    ///
    /// `load` is asked once for each file of external data, by its path from the model's folder.
    /// That path is relative, and has no `..`.
    pub fn read(
        bytes: Vec<u8>,
        mut load: impl FnMut(&str) -> Result<Vec<u8>, Error>,
    ) -> Result<Self, Error> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::new(format!("it is truncated, or is not an ONNX model: {cause}"))
        };
        wire::check_footprint::<proto::Model>(&bytes)?;
        let proto = proto::Model::decode(Bytes::from(bytes)).map_err(|error| damaged(&error))?;
        let graph = proto
            .graph
            .as_ref()
            .ok_or_else(|| damaged(&"it has no graph"))?;
        if proto.opset_import.is_empty() {
            return Err(damaged(&"it names no opset"));
        }
        let mut tensors = Vec::new();
        graph.tensors(&mut |tensor| tensors.push(tensor));
        for node in proto.functions.iter().flat_map(|function| &function.node) {
            node.tensors(&mut |tensor| tensors.push(tensor));
        }
        let (mut files, mut loaded) = (tensor::Files::new(), BTreeMap::new());
        for tensor in tensors {
            let location = tensor.location().map_err(|error| tensor.blame(error))?;
            if let Some(location) = location.filter(|&location| !files.contains_key(location)) {
                // `w` and `./w` are one file.
                let parts = Path::new(location).components();
                let contents = match loaded.entry(Vec::from_iter(parts.filter(|it| *it != CurDir)))
                {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Bytes::from(load(location)?)),
                };
                files.insert(location.into(), contents.clone());
            }
            tensor.array(&files).map_err(|error| tensor.blame(error))?;
        }
        order::sorted(&graph.node)?;
        Ok(Self {
            inputs: Input::all(graph)?,
            proto,
            files,
            dims: BTreeMap::new(),
        })
    }

    /// The contents of an `.onnx` file. What was read is kept, known or not.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.proto.encode_to_vec()
    }

    /// The path from the model's folder, and the contents, of each file of external data.
    pub fn external_data(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files
            .iter()
            .map(|(location, bytes)| (location.as_str(), &bytes[..]))
    }

    /// The computation for every admitted input.
    #[doc(hidden)]
    pub fn net(&self) -> Result<Net, Error> {
        Ok(translate::net(self, None)?.0)
    }

    /// The computation on a tensor for each input, which settles every size and branch.
    #[doc(hidden)]
    pub fn net_on(&self, inputs: &[Tensor]) -> Result<Net, Error> {
        self.bind(inputs)?;
        let (net, _) = translate::net(self, Some(inputs))?;
        net.check_sizes()?;
        Ok(net)
    }

    fn graph(&self) -> &proto::Graph {
        self.proto
            .graph
            .as_ref()
            .expect("`read` refuses a model without a graph")
    }

    /// The local function that a node calls.
    fn function(&self, node: &proto::Node) -> Option<&proto::Function> {
        self.proto
            .functions
            .iter()
            .find(|function| function.is_called_by(node))
    }

    /// The model's opsets, and those of its functions for other domains.
    fn opsets(&self) -> Vec<proto::Opset> {
        let mut opsets = self.proto.opset_import.clone();
        for opset in self
            .proto
            .functions
            .iter()
            .flat_map(|function| &function.opset_import)
        {
            if opsets
                .iter()
                .all(|known| proto::domain(&known.domain) != proto::domain(&opset.domain))
            {
                opsets.push(opset.clone());
            }
        }
        opsets
    }
}
