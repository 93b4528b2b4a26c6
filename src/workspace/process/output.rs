//! Output of any size kept in bounded memory: its head and its tail.

use std::collections::VecDeque;

use super::Sink;
use crate::workspace::files::encoding::escape;

/// A sink that keeps the start and the end of an output, up to a limit in bytes.
#[derive(Debug)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    omitted: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), limit, omitted: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        let head_limit = self.limit * 3 / 5;
        let (head, tail) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit - head_limit);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    /// Returns all of the output, or `None` if some of it has been dropped.
    pub fn into_whole(mut self) -> Option<Vec<u8>> {
        self.head.extend(self.tail);
        (self.omitted == 0).then_some(self.head)
    }

    pub fn into_text(mut self) -> String {
        if self.omitted == 0 {
            self.head.extend(self.tail);
            return escape(&self.head);
        }
        // The cuts may have fallen inside characters.
        let partial = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let head = escape(&self.head[..self.head.len() - partial]);
        let tail = self.tail.make_contiguous();
        let partial = tail.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
        let tail = escape(&tail[partial..]);
        format!("{head}\n[… {} bytes omitted …]\n{tail}", self.omitted)
    }
}

impl Sink for Capture {
    fn write(&mut self, bytes: &[u8]) {
        self.push(bytes);
    }
}

pub fn abridge(text: &str, limit: usize) -> String {
    let mut capture = Capture::new(limit);
    capture.push(text.as_bytes());
    capture.into_text()
}

/// Shortens a text as [`abridge`] does, for a limit that counts characters.
pub fn abridge_characters(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(bytes, _)| abridge(text, bytes))
}
