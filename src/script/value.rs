//! The values of expressions.
