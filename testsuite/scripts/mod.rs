//! The linker-script language, against GNU ld.

mod generator;
