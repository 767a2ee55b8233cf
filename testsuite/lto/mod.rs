//! Tests of lto.
