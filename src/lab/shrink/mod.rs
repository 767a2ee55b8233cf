//! Takes out of a link what is there twice, and what is never used.

mod fold;
mod literals;
mod partition;
mod parts;
mod signature;
mod split;

pub use split::split_libraries;

use super::graph::Graph;
use super::trial::padded_layout;
use super::{Error, Subject, check, freedom};
use crate::base::diag::{Diagnostic, Diagnostics};
use crate::base::ids::SectionId;
use crate::cli::{Config, Icf};
use crate::plan::UsedLiterals;

fn mode(config: &Config) -> Icf {
    config.icf.unwrap_or(if config.optimize_size { Icf::Safe } else { Icf::None })
}

pub fn is_wanted(config: &Config) -> bool {
    (config.optimize_size || mode(config) != Icf::None) && !config.is_relocatable()
}

/// The sections to fold, each with its replacement, and with `-Oz` the literals to keep. Nothing
/// goes from a link whose landmarks are not known.
pub fn find(
    subject: Subject<'_>,
    diagnostics: &Diagnostics,
) -> (Vec<(SectionId, SectionId)>, Option<UsedLiterals>) {
    if subject.landmarks.is_none() {
        return (Vec::new(), None);
    }
    let (config, graph) = (subject.config, Graph::new(subject));
    let freedom = freedom::find(subject, &graph);
    (
        fold::fold(subject, &graph, &freedom, mode(config), diagnostics),
        config.optimize_size.then(|| literals::used(subject, &graph, &freedom)),
    )
}

/// Says what shrinking has broken, if anything. Taking bytes out can do that too: it may draw a
/// branch away from a fixed address, or fail an `ASSERT`.
pub fn harm(whole: Subject<'_>, shrunk: Subject<'_>) -> Option<Diagnostic> {
    let try_out = |subject: Subject<'_>| -> Result<(), Error> {
        let (layout, messages) = padded_layout(subject)?;
        check::fits(&messages)?;
        subject.check_reach(subject.view(&layout))?;
        subject.landmarks.map_or(Ok(()), |landmarks| landmarks.check(subject.view(&layout)))
    };
    let reasons = try_out(shrunk).err()?.diagnostics.into_iter().map(|reason| reason.message);
    try_out(whole).ok()?;
    let news = Diagnostic::info("nothing is folded or cut out, since the link would not work then");
    Some(reasons.fold(news, Diagnostic::note))
}
