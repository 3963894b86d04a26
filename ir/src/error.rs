//! Where a node came from, and what is wrong with it.

use crate::IndexError;

/// A range of bytes in a graph's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

/// What the user wrote to make a node. Passes hand it on to the nodes that replace it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The place in the text, for a parsed graph.
    pub span: Option<Span>,
    /// The caller's own id for the node, for a built graph.
    pub id: Option<u64>,
    /// The named op whose definition holds the node.
    pub within: Option<&'static str>,
}

impl From<Span> for Origin {
    fn from(span: Span) -> Self {
        Self {
            span: Some(span),
            ..Self::default()
        }
    }
}

impl From<u64> for Origin {
    fn from(id: u64) -> Self {
        Self {
            id: Some(id),
            ..Self::default()
        }
    }
}

/// A graph, or data for one, that is malformed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The cause.
    pub message: String,
    /// The place.
    pub origin: Origin,
    /// A way to mend it.
    pub help: Option<String>,
    /// The element at fault, where the cause is data that breaks a check on an index.
    pub index: Option<Box<IndexError>>,
}

impl From<IndexError> for Error {
    fn from(index: IndexError) -> Self {
        let error = Self::new(index.to_string());
        Self {
            index: Some(index.into()),
            ..error
        }
    }
}

impl Error {
    /// An error with no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            origin: Origin::default(),
            help: None,
            index: None,
        }
    }

    /// Gives the error its place.
    pub fn at(self, origin: impl Into<Origin>) -> Self {
        Self {
            origin: origin.into(),
            ..self
        }
    }

    /// Adds a way to mend the error.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}
