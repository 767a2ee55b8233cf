//! Gives everything an address, in a loop that ends when veneers and padding no longer change.

mod addresses;
mod adjustments;
mod annotations;
mod check;
mod data_segment;
mod driver;
pub mod eh_frame;
mod engine;
mod filling;
mod link_order;
mod pass;
mod regions;
mod rewrite;
pub mod segments;
mod sweep;
mod symbol_sweep;
mod veneers;
mod view;

pub use addresses::{Addresses, Extent, GapCause, Piece, PieceKind, Presence, RegionUse};
pub use adjustments::{Adjustments, Edit, Joint, Pin, Residue, Spacing};
pub use driver::{Driver, Event, Layout};
pub use engine::Engine;
pub use pass::{Pass, Proposal, Stage};
pub use rewrite::{AddedRelocation, Frame, Rewrite};
pub use segments::Segment;
pub use veneers::{Destination, Island, IslandId, Template, Veneer, Word, WordKind};
pub use view::{Home, Located, Tls, View};
