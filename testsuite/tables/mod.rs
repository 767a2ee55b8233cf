//! Unwind tables and merged sections.
