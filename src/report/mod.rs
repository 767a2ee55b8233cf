//! Shows what is in an image and why. One model is behind the JSON map, the HTML page,
//! `--why-live`, `--why-extract` and `tenon diff`.

mod describe;
mod json;
mod loop_work;
pub mod model;

pub use describe::describe;
pub use model::Report;
