//! Tests of flash.
