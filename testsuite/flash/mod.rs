//! Flat images against objcopy and SRecord, and checksums against Python and the firmware itself.

mod checksums;
mod formats;
