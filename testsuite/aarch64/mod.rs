//! Tests of aarch64.
