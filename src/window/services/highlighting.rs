//! Keeps the grammar's state for the blocks coloured most recently, so that they can be continued.

use std::collections::VecDeque;

use crate::text::highlight::{HighlightState, Highlighter};
use crate::ui::effect::{HighlightRequest, Reply};

const MAX_BLOCKS: usize = 64;

pub fn worker() -> impl FnMut(HighlightRequest) -> Reply {
    let highlighter = Highlighter::default();
    let mut recent: VecDeque<(u64, HighlightState)> = VecDeque::new();
    move |request| {
        // A forgotten block starts afresh where it is, which at worst miscolours an open comment.
        let known = recent.iter().position(|(block, _)| *block == request.block).and_then(|index| recent.remove(index));
        let mut state = known.map_or_else(|| highlighter.begin(&request.language), |(_, state)| state);
        let tokens = highlighter.advance(&mut state, &request.text, request.offset);
        recent.push_front((request.block, state));
        recent.truncate(MAX_BLOCKS);
        Reply::Highlighted(tokens)
    }
}
