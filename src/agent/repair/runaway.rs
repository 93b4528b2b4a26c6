//! Notices a reply that has fallen into saying the same thing over and over.

/// A text is looked at each time that it has grown by this much.
const CHECK_EVERY_BYTES: usize = 256;
const MAX_PERIOD_BYTES: usize = 1024;
const MIN_REPEATS: usize = 8;
/// A loop has to fill this much, since tables and test data repeat themselves too.
const MIN_LOOP_BYTES: usize = 1536;
/// The same minimum for a repeated unit that is shorter than a phrase or has no words, as in an array of zeros.
const MIN_DATA_LOOP_BYTES: usize = 8192;
const MIN_PHRASE_LETTERS: usize = 10;

/// Watches one growing text for endless repetition.
#[derive(Default)]
pub struct RepetitionWatch {
    checked_bytes: usize,
}

impl RepetitionWatch {
    pub fn is_looping(&mut self, text: &str) -> bool {
        if text.len() < self.checked_bytes + CHECK_EVERY_BYTES {
            return false;
        }
        self.checked_bytes = text.len();
        let bytes = text.as_bytes();
        let repeats = |period: usize, length: usize| {
            let start = bytes.len().checked_sub(length);
            start.is_some_and(|start| bytes[start..bytes.len() - period] == bytes[start + period..])
        };
        let shortest = (1..=MAX_PERIOD_BYTES).find(|period| repeats(*period, MIN_LOOP_BYTES.max(period * MIN_REPEATS)));
        shortest.is_some_and(|period| {
            let letters =
                bytes[bytes.len() - period..].iter().filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
            letters.count() >= MIN_PHRASE_LETTERS || repeats(period, MIN_DATA_LOOP_BYTES)
        })
    }
}
