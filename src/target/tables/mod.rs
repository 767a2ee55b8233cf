//! The GOT, the PLT and dynamic sections, for both machines.
