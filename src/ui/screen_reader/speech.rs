//! Puts entries and diffs into words. Secrets are masked in the source, before anything is cut or taken out of it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::protocol::{
    Body, ChangeKind, EditPart, FileDiff, Folds, Level, Notice, Outcome, ToolCard, ToolKind, ToolState, TurnSummary,
};
use crate::text::line::escape_controls;
use crate::text::masking::{DOT, Masker, Secrets};
use crate::ui::panels::progress::wanted_input_text;
use crate::ui::views::entry_list::{cost_text, verb};

const MAX_ANNOUNCED_CHARS: usize = 600;
const MAX_ANNOUNCED_SUBJECT_CHARS: usize = 100;
const MAX_OUTCOME_CHARS: usize = 200;

/// The wording of entries, with the masker that is in force.
#[derive(Clone, Copy)]
pub struct Speech<'a>(pub Option<&'a Masker>);

impl Speech<'_> {
    /// Returns a text as the screen has it: masked, and with invisible characters spelled out.
    pub fn exact(self, text: &str) -> String {
        escape_controls(&self.masked(text, false))
    }

    fn masked(self, text: &str, is_secret_file: bool) -> String {
        let Some(masker) = self.0 else { return text.to_owned() };
        let mut masked = String::new();
        let mut position = 0;
        for bytes in Secrets::new(is_secret_file).of(text, masker) {
            masked += &text[position..bytes.start];
            // Three dots a line say enough, and a screen reader may read out every one.
            let lines: Vec<_> = text[bytes.clone()].split('\n').map(|line| DOT.repeat(line.len().min(3))).collect();
            masked += &lines.join("\n");
            position = bytes.end;
        }
        masked + &text[position..]
    }

    /// Returns Markdown without its markup, which would be read out as stars and hashes.
    pub fn prose(self, markdown: &str) -> String {
        let source = self.masked(markdown, false);
        let mut text = String::new();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS) {
            match event {
                Event::Text(piece) | Event::Code(piece) | Event::Html(piece) | Event::InlineHtml(piece) => {
                    text += &piece
                }
                Event::SoftBreak => text.push(' '),
                Event::TaskListMarker(is_done) => text += if is_done { "Done: " } else { "To do: " },
                Event::Start(Tag::CodeBlock(_)) => text += "Code:\n",
                Event::End(TagEnd::CodeBlock) => text += "End of code.\n",
                Event::End(TagEnd::TableCell) => text += "; ",
                Event::HardBreak
                | Event::Start(Tag::List(_))
                | Event::End(
                    TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow,
                ) if !text.is_empty() && !text.ends_with('\n') => text.push('\n'),
                _ => {}
            }
        }
        // Markup may have stood in the middle of a secret.
        self.exact(text.trim_end())
    }

    /// Returns a diff with words for its signs, which a screen reader may take for punctuation and skip.
    pub fn diff(self, file: &FileDiff) -> String {
        let change = match file.kind {
            ChangeKind::Create => "New file",
            ChangeKind::Delete => "Deleted file",
            ChangeKind::Modify => "File",
        };
        let mut lines =
            vec![format!("{change} {}: {} added, {} removed.", self.exact(&file.path), file.added, file.removed)];
        lines.extend(file.remark.iter().map(|remark| self.exact(remark)));
        let masked = escape_controls(&self.masked(file.hunks.as_str(), file.is_secret));
        for line in masked.lines() {
            lines.push(match line.split_at_checked(1) {
                Some(("+", rest)) => format!("Added: {rest}"),
                Some(("-", rest)) => format!("Removed: {rest}"),
                Some((" ", rest)) => format!("Unchanged: {rest}"),
                Some(("@", rest)) if let Some((_, new)) = rest.split_once('+') => {
                    format!("At line {}:", new.split([',', ' ']).next().unwrap_or_default())
                }
                _ => line.to_owned(),
            });
        }
        lines.join("\n")
    }

    pub fn notice(self, notice: &Notice) -> String {
        let level = match notice.level {
            Level::Info => "",
            Level::Warning => "Warning: ",
            Level::Error => "Error: ",
        };
        format!("{level}{}", self.exact(&notice.text))
    }

    /// Returns all that an entry shows with these folds, after its speaker. What is still arriving is left out, since a
    /// screen reader would start again at every piece.
    pub fn entry(self, body: &Body, folds: Folds) -> String {
        let is_open = folds.shows_body(body);
        let folded = |text: String| if is_open { text } else { text.lines().next().unwrap_or_default().to_owned() };
        match body {
            Body::Request(text) => format!("You: {}", folded(self.exact(text))),
            Body::Reply(_) if body.is_in_progress() => "Agent: still writing".to_owned(),
            Body::Reply(reply) => {
                let reasoning = match reply.reasoning.as_str() {
                    "" => None,
                    reasoning if folds.reasoning_open => Some(format!("Reasoning: {}", self.prose(reasoning))),
                    _ => Some("Reasoning, folded.".to_owned()),
                };
                let text = Some(folded(self.prose(&reply.text))).filter(|text| !text.is_empty());
                let parts = [text, reply.state.label().map(str::to_owned), reasoning];
                format!("Agent: {}", parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
            }
            Body::Quote(quote) => format!("{}: {}", self.exact(&quote.heading), folded(self.prose(&quote.text))),
            Body::Tool(card) => self.card(card, is_open && !body.is_in_progress()),
            Body::Notice(notice) if notice.level == Level::Info => format!("Notice: {}", self.notice(notice)),
            Body::Notice(notice) => self.notice(notice),
            Body::Summary(summary) => {
                let record = summary.record.as_ref().map(|record| format!(". {}", record.line())).unwrap_or_default();
                self.exact(&format!("Summary: {}{record}", cost_text(summary)))
            }
        }
    }

    fn card(self, card: &ToolCard, is_open: bool) -> String {
        let speaker = if card.by_user { "You" } else { "Tool" };
        let headline = self.exact(&card.headline());
        let rest = headline.split_once(' ').map_or("", |(_, rest)| rest);
        let mut lines = vec![format!("{speaker}: {}: {}", self.call(card, rest), self.outcome(card))];
        if let Some(detail) = card.detail.as_ref().filter(|_| is_open) {
            let output = escape_controls(self.masked(&detail.output, detail.is_secret).trim_end());
            lines.extend(Some(output).filter(|output| !output.is_empty()));
            lines.extend(detail.diffs.iter().map(|file| self.diff(file)));
        }
        lines.join("\n")
    }

    /// Returns the tool's name in words, followed by what it is called on.
    fn call(self, card: &ToolCard, subject: &str) -> String {
        let verb = self.exact(&verb(&card.name).unwrap_or_else(|| card.name.clone()));
        if subject.is_empty() { verb } else { format!("{verb} {subject}") }
    }

    fn outcome(self, card: &ToolCard) -> String {
        let outcome = abridged(&self.exact(&card.outcome), MAX_OUTCOME_CHARS, "");
        match card.state {
            ToolState::Running if let Some(wanted) = card.wanted => wanted_input_text(wanted),
            ToolState::Pending => "pending".to_owned(),
            ToolState::Running => "running".to_owned(),
            ToolState::Done if outcome.is_empty() => "done".to_owned(),
            ToolState::Done | ToolState::Interrupted => outcome,
            ToolState::Failed => format!("failed, {outcome}"),
        }
    }

    /// Returns what is announced when an entry reaches this state, if anything is. A notice is announced as it shows.
    pub fn announcement(self, body: &Body) -> Option<String> {
        let brief = |text: &str| abridged(&self.prose(text), MAX_ANNOUNCED_CHARS, " The rest is in the transcript.");
        match body {
            Body::Request(_) | Body::Notice(_) => None,
            Body::Reply(reply) if body.is_in_progress() || reply.text.trim().is_empty() => None,
            Body::Reply(reply) => {
                let caveat = reply.state.label().map(|label| format!("\n{label}")).unwrap_or_default();
                Some(format!("Agent: {}{caveat}", brief(&reply.text)))
            }
            Body::Quote(quote) => Some(format!("{}: {}", self.exact(&quote.heading), brief(&quote.text))),
            Body::Tool(card) if body.is_in_progress() && card.wanted.is_none() => None,
            // The answer that it hands in comes as a reply.
            Body::Tool(card) if card.kind() == ToolKind::Finish && card.state == ToolState::Done => None,
            Body::Tool(card) => {
                let subject = abridged(&self.exact(&card.subject), MAX_ANNOUNCED_SUBJECT_CHARS, "");
                Some(format!("{}: {}", self.call(card, &subject), self.outcome(card)))
            }
            Body::Summary(summary) => Some(self.ending(summary)),
        }
    }

    fn ending(self, summary: &TurnSummary) -> String {
        let ending = match summary.outcome {
            Outcome::Complete => "Finished.",
            Outcome::Blocked => "Blocked.",
            Outcome::Stopped => "Stopped.",
            Outcome::Failed => "Failed.",
            Outcome::Interrupted => "Interrupted.",
        };
        match summary.record.as_ref().filter(|record| record.is_alarming()) {
            Some(record) => format!("{ending} {}", self.exact(&record.line())),
            None => ending.to_owned(),
        }
    }
}

/// Returns the name of a file or a hunk among `files`.
pub fn part_name(part: EditPart, files: &[FileDiff]) -> String {
    let path = escape_controls(files.get(part.file).map_or("", |file| &file.path));
    match part.hunk {
        Some(hunk) => format!("Hunk {} of {path}", hunk + 1),
        None => path,
    }
}

/// Returns `text`, or if it has more than `max_chars`, its start up to a space, an ellipsis and `remark`.
pub fn abridged(text: &str, max_chars: usize, remark: &str) -> String {
    let Some((end, _)) = text.char_indices().nth(max_chars) else { return text.to_owned() };
    let end = text[..end].rfind(char::is_whitespace).filter(|space| *space > end / 2).unwrap_or(end);
    format!("{}…{remark}", &text[..end])
}

#[rustfmt::skip]
pub(super) fn sign_name(sign: char) -> Option<&'static str> {
    Some(match sign {
        ' ' => "space", '\n' => "new line", '\t' => "tab", '!' => "exclamation", '"' => "quote", '#' => "hash",
        '$' => "dollar", '%' => "percent", '&' => "and", '\'' => "apostrophe", '(' => "left paren",
        ')' => "right paren", '*' => "star", '+' => "plus", ',' => "comma", '-' => "dash", '.' => "dot", '/' => "slash",
        ':' => "colon", ';' => "semicolon", '<' => "less", '=' => "equals", '>' => "greater", '?' => "question",
        '@' => "at", '[' => "left bracket", '\\' => "backslash", ']' => "right bracket", '^' => "caret",
        '_' => "underscore", '`' => "backtick", '{' => "left brace", '|' => "bar", '}' => "right brace", '~' => "tilde",
        _ => return None,
    })
}

/// Returns a text with each ASCII sign as its name, for when a screen reader would pass over punctuation.
pub fn with_signs_named(text: &str) -> String {
    with_signs_named_unless(text, |_, _| false)
}

/// Like [`with_signs_named`], but leaves each sign that `is_kept` picks, given the text before it.
pub(super) fn with_signs_named_unless(text: &str, is_kept: impl Fn(&str, char) -> bool) -> String {
    let mut named = String::new();
    for (start, character) in text.char_indices() {
        match sign_name(character) {
            Some(name) if character.is_ascii_punctuation() && !is_kept(&text[..start], character) => {
                named.extend([" ", name, " "]);
            }
            _ => named.push(character),
        }
    }
    named
}
