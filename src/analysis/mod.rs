//! Questions answered from the final bytes of an image, whichever linker made it.
//!
//! [`image`] reads the file, [`decode`] turns code into [`instruction`] records, and [`cfg`] joins
//! them into the one control-flow graph that every analysis shares.

pub mod annotations;
pub mod cfg;
pub mod decode;
pub mod image;
pub mod instruction;
pub mod verify;
