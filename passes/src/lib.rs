//! The stabiliser, expander and checker of actlow.
