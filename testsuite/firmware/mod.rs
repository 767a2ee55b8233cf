//! Tests of firmware.
