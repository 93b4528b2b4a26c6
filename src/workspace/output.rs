//! Output of any size kept in bounded memory: its head and its tail.

use std::collections::VecDeque;

use super::process::Sink;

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

    pub fn into_text(mut self) -> String {
        if self.omitted == 0 {
            self.head.extend(self.tail);
            return String::from_utf8_lossy(&self.head).into_owned();
        }
        let (head, tail) = (String::from_utf8_lossy(&self.head), String::from_utf8_lossy(self.tail.make_contiguous()));
        // The cuts may have fallen inside characters.
        let (head, tail) =
            (head.trim_end_matches(char::REPLACEMENT_CHARACTER), tail.trim_start_matches(char::REPLACEMENT_CHARACTER));
        format!("{head}\n[… {} bytes omitted …]\n{tail}", self.omitted)
    }
}

impl Sink for Capture {
    const IS_TERMINAL: bool = false;

    fn write(&mut self, bytes: &[u8]) {
        self.push(bytes);
    }
}

pub fn abridge(text: &str, limit: usize) -> String {
    let mut capture = Capture::new(limit);
    capture.push(text.as_bytes());
    capture.into_text()
}

/// The same for a limit that counts characters.
pub fn abridge_characters(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(bytes, _)| abridge(text, bytes))
}
