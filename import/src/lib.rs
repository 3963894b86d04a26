//! Reads whole models for actlow, and writes them back.
//!
//! A reader turns a file into a [`net::Net`], which knows no format. The net is cut into regions,
//! each of which is an ordinary [`Graph`](actlow_ir::Graph) for the checker and the stabiliser.
//!
//! This crate is not a stable interface: any release may change it. Use the `actlow` crate.

// What builds a net is there for the readers.
#![cfg_attr(not(feature = "onnx"), allow(dead_code, unused_imports))]

#[cfg(feature = "mlir")]
pub mod mlir;
pub mod net;
#[cfg(feature = "onnx")]
pub mod onnx;
