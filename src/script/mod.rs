//! The linker-script language: text in, syntax tree out.
