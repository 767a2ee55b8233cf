//! Tests of frontend.
