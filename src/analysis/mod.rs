//! Questions answered from the final bytes of an image, whichever linker made it.
