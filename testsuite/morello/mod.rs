//! Tests of morello.
