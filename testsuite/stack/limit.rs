//! `--stack-limit` on a link.
