//! Tests of allocs.
