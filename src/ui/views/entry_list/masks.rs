//! Hides the secrets in a row by its source, so that neither a wrap nor a half-arrived word lets one through.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::protocol::{Body, Part, Slot};
use crate::text::line::Line;
use crate::text::masking::{DOT, Masker, Secrets, hide, unsettled};

const TEXTS_KEPT: usize = 1024;

/// The cache of where the secrets are in each entry's text, for use while presenting.
#[derive(Default)]
pub struct Masks {
    /// The secrets by the slot's revision and the part. Only growth of the text leaves the revision as it is.
    known: HashMap<(u64, Part), Secrets>,
}

impl Masks {
    pub fn line<'a>(&mut self, line: &'a Line, slot: &Slot, part: Part, masker: &Masker) -> Cow<'a, Line> {
        if self.known.len() > TEXTS_KEPT {
            self.known.clear();
        }
        let body = &slot.entry.body;
        if part == Part::Heading && matches!(body, Body::Request(_) | Body::Reply(_)) {
            let line = with_preview_source(line, &Part::Text.source(body));
            let mut masked = self.line(&line, slot, Part::Text, masker).into_owned();
            for span in &mut masked.spans {
                span.source = None;
            }
            return Cow::Owned(masked);
        }
        let source = part.source(body);
        let quotes_secret_file = match body {
            Body::Tool(card) => part == Part::Output && card.detail.as_ref().is_some_and(|detail| detail.is_secret),
            _ => false,
        };
        let secrets = self.known.entry((slot.revision, part)).or_insert_with(|| Secrets::new(quotes_secret_file));
        let masked = hide(line, secrets.of(&source, masker), DOT);
        if body.is_in_progress() && matches!(part, Part::Text | Part::Reasoning | Part::Output) {
            Cow::Owned(hide(&masked, &[unsettled(&source)], " ").into_owned())
        } else {
            masked
        }
    }
}

/// Returns the row of a folded entry with the source of the first words that it shows. Those are cut to fit, and the
/// start of a secret is not known for one.
fn with_preview_source(row: &Line, text: &str) -> Line {
    let mut row = row.clone();
    let start = text.len() - text.trim_start().len();
    if let [_fold_mark, preview, ..] = &mut row.spans[..] {
        preview.source = Some(start..start + preview.text.len());
    }
    row
}
