//! The places from which a growing text can be laid out again.

/// A place from which the rest of the source can be laid out without looking back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    pub byte: usize,
    pub rows: usize,
    pub code_blocks: usize,
    pub inside: Inside,
}

/// The block that goes on at a checkpoint.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Inside {
    #[default]
    Nothing,
    /// Between the items of a top-level list, before the one with this number.
    List(Option<u64>),
    /// Between the lines of a top-level fence with this opening line.
    Fence(String),
}

/// Follows the last checkpoint of one pass over a source.
pub struct CheckpointTracker<'a> {
    source: &'a str,
    last: Checkpoint,
    /// What the first block continues, until that block starts.
    resuming: Inside,
    /// Where the last complete line of the source ends.
    settled: usize,
}

impl<'a> CheckpointTracker<'a> {
    pub fn new(source: &'a str, from: &Checkpoint) -> Self {
        let settled = source[from.byte..].rfind('\n').map_or(from.byte, |newline| from.byte + newline + 1);
        Self { source, last: from.clone(), resuming: from.inside.clone(), settled }
    }

    /// Returns what the first block continues, and nothing for any later block.
    pub fn take_resumed(&mut self) -> Inside {
        std::mem::take(&mut self.resuming)
    }

    /// Moves on to the start of the line that holds `place`, provided that the line is complete: until then it may
    /// turn out to belong to the block before it.
    pub fn pass(&mut self, place: Checkpoint) {
        let from = self.last.byte;
        if place.byte < self.settled
            && let Some(newline) = self.source.get(from..place.byte).and_then(|passed| passed.rfind('\n'))
        {
            self.last = Checkpoint { byte: from + newline + 1, ..place };
        }
    }

    pub fn into_last(self) -> Checkpoint {
        self.last
    }
}
