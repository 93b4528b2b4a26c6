//! The user's comments on lines of a review, which are sent together as one request.

use crate::protocol::fenced;
use crate::text::diff::{LineNumber, NumberedLine};
use crate::ui::changes::Note;

/// A comment quotes at most this many of its lines.
const MAX_QUOTED_LINES: usize = 40;

/// A comment on some lines of one file.
#[derive(Clone)]
pub struct Comment {
    path: String,
    /// The last of the lines, under which the comment is shown.
    line: LineNumber,
    /// The file and the lines, as in `a.py:3-5`.
    pub place: String,
    quotation: String,
    pub text: String,
}

impl Comment {
    /// Returns a comment without text on some lines, or `None` if there are none.
    pub fn on(path: &str, lines: &[NumberedLine]) -> Option<Self> {
        let line = lines.last()?.number();
        let mut kept = lines.iter().filter(|line| line.line.kind.is_in_new()).map(|line| line.numbers[1]);
        // Removed lines are placed by the line that now follows them.
        let first = kept.next().unwrap_or(lines[0].numbers[1].max(1));
        let place = kept.next_back().map_or(format!("{path}:{first}"), |last| format!("{path}:{first}-{last}"));
        let quotation =
            lines.iter().take(MAX_QUOTED_LINES).map(|line| format!("{}\n", line.line.signed_text())).collect();
        Some(Self { path: path.to_owned(), line, place, quotation, text: String::new() })
    }

    /// Returns the place and the lines, as text for the prompt.
    pub fn quotation(&self) -> String {
        format!("In {}\n{}\n", self.place, fenced("diff", &self.quotation))
    }
}

/// The comments that have yet to be sent, in the order in which they were written.
#[derive(Default)]
pub struct Comments(Vec<Comment>);

impl Comments {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn append(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    fn on_file<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Comment> {
        self.0.iter().filter(move |comment| comment.path == path)
    }

    pub fn notes(&self, path: &str) -> Vec<Note> {
        self.on_file(path).map(|comment| Note { line: comment.line, text: comment.text.clone() }).collect()
    }

    /// Returns the comment behind a file's note with this index.
    pub fn behind_note(&self, path: &str, index: usize) -> Option<Comment> {
        self.on_file(path).nth(index).cloned()
    }

    /// Returns `comment` with the text of the one that stands on its line already, if one does.
    pub fn with_earlier_text(&self, comment: Comment) -> Comment {
        let earlier = self.on_file(&comment.path).find(|earlier| earlier.line == comment.line);
        Comment { text: earlier.map(|earlier| earlier.text.clone()).unwrap_or_default(), ..comment }
    }

    /// Keeps a comment in the place of any on the same line. One without text only removes that.
    pub fn save(&mut self, comment: Comment) {
        let earlier = self.0.iter().position(|earlier| (&earlier.path, earlier.line) == (&comment.path, comment.line));
        let place = earlier.map_or(self.0.len()..self.0.len(), |index| index..index + 1);
        self.0.splice(place, Some(comment).filter(|comment| !comment.text.is_empty()));
    }

    /// Takes all the comments as one request, or returns `None` if there are none.
    pub fn take_request(&mut self) -> Option<String> {
        let comments: Vec<_> =
            self.0.drain(..).map(|comment| format!("{}{}\n", comment.quotation(), comment.text)).collect();
        (!comments.is_empty())
            .then(|| format!("Change the code as these review comments ask.\n\n{}", comments.join("\n")))
    }
}
