//! Turns the bytes of an image into [`Instruction`](super::instruction::Instruction) records.
