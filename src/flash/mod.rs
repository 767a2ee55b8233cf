//! What users flash: raw, Intel HEX, S-record and UF2 images, and checksums.
