//! Sorts a reply's text as it arrives, by how it begins: reasoning in tags, a call, or an answer.

use super::text_calls::MARKUP;
use super::{THINK, THINK_END};

/// Bare calls begin like this.
const BARE: [&str; 2] = ["{\"name\"", "[{\"name\""];

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Undecided,
    Thinking,
    /// It may be a call, which should never show as text.
    Withheld,
    Plain,
}

/// Separates reasoning from text in a streamed reply, and notices a start that may be a tool call.
#[derive(Default)]
pub struct ReplySplitter {
    state: State,
    held: String,
    has_thought: bool,
}

/// A piece of a reply, divided into reasoning and text.
#[derive(Default)]
pub struct SplitText {
    pub reasoning: String,
    pub text: String,
}

impl ReplySplitter {
    pub fn withholds(&self) -> bool {
        self.state == State::Withheld
    }

    pub fn push(&mut self, more: &str) -> SplitText {
        // Models send bare newlines before a call, which deserve no entry.
        let more = if self.held.is_empty() && self.state == State::Undecided {
            more.trim_start_matches(['\n', '\r'])
        } else {
            more
        };
        self.held += more;
        let mut sorted = SplitText::default();
        loop {
            match self.state {
                State::Undecided => {
                    let start = self.held.trim_start();
                    let calls = || MARKUP.iter().chain(&BARE);
                    self.state = match start.strip_prefix(THINK) {
                        Some(thought) => {
                            self.held = thought.to_owned();
                            State::Thinking
                        }
                        None if calls().any(|markup| start.starts_with(markup)) => State::Withheld,
                        None if self.held.len() < 256
                            && calls().chain([&THINK]).any(|markup| markup.starts_with(start)) =>
                        {
                            return sorted;
                        }
                        None => State::Plain,
                    };
                }
                State::Thinking => {
                    let end = self.held.find(THINK_END);
                    let partial = self.held.rfind('<').filter(|start| THINK_END.starts_with(&self.held[*start..]));
                    let thought: String = self.held.drain(..end.or(partial).unwrap_or(self.held.len())).collect();
                    sorted.reasoning += if self.has_thought { &thought } else { thought.trim_start() };
                    self.has_thought |= !sorted.reasoning.is_empty();
                    if end.is_none() {
                        return sorted;
                    }
                    self.held = self.held[THINK_END.len()..].trim_start().to_owned();
                    self.state = State::Undecided;
                }
                State::Withheld | State::Plain => return SplitText { text: std::mem::take(&mut self.held), ..sorted },
            }
        }
    }

    /// Returns what was still held back when the reply ended.
    pub fn finish(self) -> SplitText {
        match self.state {
            State::Thinking => SplitText { reasoning: self.held, text: String::new() },
            _ => SplitText { reasoning: String::new(), text: self.held },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_is_the_same_however_the_text_is_cut() {
        for (whole, reasoning, text) in [
            ("\n<think>\n1 < 2 </b></think>\n\nYes <think>", "1 < 2 </b>", "Yes <think>"),
            ("<think>\n\n</think>\n\nPlain", "", "Plain"),
            ("<think>never ends </thi", "never ends </thi", ""),
            ("<thinking> é", "", "<thinking> é"),
            ("    indented", "", "    indented"),
            ("<", "", "<"),
        ] {
            for length in 1..=whole.len() {
                let mut splitter = ReplySplitter::default();
                let letters = whole.chars().collect::<Vec<_>>();
                let mut all: Vec<_> =
                    letters.chunks(length).map(|piece| splitter.push(&String::from_iter(piece))).collect();
                all.push(splitter.finish());
                let joined: (String, String) = all.into_iter().map(|sorted| (sorted.reasoning, sorted.text)).unzip();
                assert_eq!(
                    (joined.0.as_str(), joined.1.as_str()),
                    (reasoning, text),
                    "{whole:?} in pieces of {length}"
                );
            }
        }
    }
}
