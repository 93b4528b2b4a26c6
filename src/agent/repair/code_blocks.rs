//! Finds the edits that a reply gives as text: code under a file's name, search-and-replace blocks, and diffs.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::agent::context::prompts::EXAMPLE_FILE;
use crate::agent::turn::prose::words;
use crate::agent::turn::user_request::UserRequest;
use crate::tools::TextEdit;
use crate::workspace::Workspace;
use crate::workspace::files::encoding;
use crate::workspace::project_files::ProjectFiles;
use crate::workspace::syntax::{Item, ItemKind, Language, Source};
use crate::workspace::words::mentions;

const MAX_BLOCKS: usize = 64;
/// A block that is introduced with one of these words is an example, and no edit.
#[rustfmt::skip]
const EXAMPLE_CUES: [&str; 19] = [
    "example", "examples", "e.g", "instance", "usage", "output", "prints", "could", "might", "alternative", "alternatively", "option",
    "optionally", "original", "current", "currently", "before", "old", "buggy",
];
/// One of these words after an example cue makes the block an edit again, as in "the original file, updated".
const EDIT_CUES: [&str; 7] = ["updated", "fixed", "corrected", "modified", "new", "after", "revised"];
const TERMINAL_TAGS: [&str; 8] = ["bash", "sh", "shell", "console", "zsh", "text", "plaintext", "output"];

/// A fenced block, with the text between it and the block before.
struct Block {
    info: String,
    introduction: String,
    code: String,
}

/// Reads a reply for the edits in it.
pub struct EditFinder<'a> {
    pub workspace: &'a Workspace,
    pub request: &'a UserRequest,
    /// The model has been told that a block under a path is an edit.
    pub expects_text: bool,
}

impl EditFinder<'_> {
    pub fn edits(&self, reply: &str) -> Vec<TextEdit> {
        if self.request.intent.rules_out_edits() {
            return Vec::new();
        }
        let replacements = self.replacements(reply);
        if !replacements.is_empty() {
            return replacements;
        }
        let mut edits = Vec::new();
        for block in blocks(reply).into_iter().filter(|block| !is_example(&block.introduction)) {
            if block.info == "diff" || block.code.starts_with("--- ") {
                edits.extend(self.hunks(&block).into_iter().flatten());
            } else {
                edits.extend(self.code_edit(block));
            }
        }
        edits
    }

    /// Reads blocks between `<<<<<<< SEARCH`, `=======` and `>>>>>>> REPLACE`, with or without a fence around them.
    fn replacements(&self, reply: &str) -> Vec<TextEdit> {
        let is_marker = |line: &str, mark: &str, word: &str| {
            line.trim().starts_with(mark) && line.trim().trim_start_matches(&mark[..1]).trim() == word
        };
        let mut edits: Vec<TextEdit> = Vec::new();
        let mut lines = reply.split_inclusive('\n');
        let mut introduction = String::new();
        while let Some(line) = lines.next().filter(|_| edits.len() < MAX_BLOCKS) {
            if !is_marker(line, "<<<<<", "SEARCH") {
                introduction += if line.trim_start().starts_with("```") { "" } else { line };
                continue;
            }
            let old_text: String = lines.by_ref().take_while(|line| !is_marker(line, "=====", "")).collect();
            let mut is_closed = false;
            let until_end = |line: &&str| {
                is_closed = is_marker(line, ">>>>>", "REPLACE");
                !is_closed
            };
            let new_text: String = lines.by_ref().take_while(until_end).collect();
            let path = label(&introduction).map(|label| self.resolve(label));
            let path = path.or_else(|| self.holder(&old_text)).or_else(|| Some(edits.last()?.path.clone()));
            if let Some(path) = path.filter(|_| is_closed && !is_example(&introduction)) {
                edits.push(TextEdit { path, old_text: Some(old_text), new_text });
            }
            introduction.clear();
        }
        edits
    }

    /// Takes each hunk of a diff as a replacement, since models get its line numbers wrong.
    fn hunks(&self, block: &Block) -> Option<Vec<TextEdit>> {
        let mut path = label(&block.introduction).map(|label| self.resolve(label));
        let mut hunks = vec![(path.clone(), String::new(), String::new())];
        let mut lines = block.code.split_inclusive('\n').peekable();
        while let Some(line) = lines.next() {
            if line.starts_with("--- ")
                && let Some(header) = lines.next_if(|next| next.starts_with("+++ "))
            {
                let name = header[4..].split('\t').next()?.trim();
                // Deleting a file takes a call.
                path = Some(
                    self.resolve(Some(name.strip_prefix("b/").unwrap_or(name)).filter(|name| *name != "/dev/null")?),
                );
            }
            if ["@@", "--- ", "diff ", "index "].iter().any(|start| line.starts_with(start)) {
                hunks.push((path.clone(), String::new(), String::new()));
                continue;
            }
            let (_, old, new) = hunks.last_mut()?;
            let text = line.strip_prefix(['+', '-', ' ']).unwrap_or(line);
            old.extend((!line.starts_with(['+', '\\'])).then_some(text));
            new.extend((!line.starts_with(['-', '\\'])).then_some(text));
        }
        let edit = |(path, old, new_text): (Option<String>, String, String)| {
            Some(TextEdit { path: path.or_else(|| self.holder(&old))?, old_text: Some(old), new_text })
        };
        let is_wanted = self.request.wants_change() || self.expects_text;
        hunks.into_iter().filter(|(_, old, new)| is_wanted && old != new).map(edit).collect()
    }

    fn code_edit(&self, Block { info, introduction, mut code }: Block) -> Option<TextEdit> {
        let first_line = code.lines().next().unwrap_or_default().to_owned();
        let heading = label(
            first_line.trim_start_matches(['/', '#', '*', '-', ';', '<', '!']).trim_end_matches(['*', '/', '-', '>']),
        );
        // A comment may be about any file, so it counts only if it names one in question.
        let heading = heading.map(|name| self.resolve(name)).filter(|path| self.is_in_question(path));
        let in_info = info.split([' ', ':', '=']).find_map(label);
        let labelled = in_info.or(label(&introduction)).map(|name| self.resolve(name)).or(heading.clone());
        let tag = info.split([' ', ':']).next().unwrap_or_default();
        let path = match labelled {
            Some(path) if self.request.wants_change() || self.expects_text => path,
            None if self.request.wants_change() => self.infer(tag, &introduction, &code)?,
            _ => return None,
        };
        let old = self.read(&path).unwrap_or_default();
        if heading.as_ref() == Some(&path) && !old.starts_with(&first_line) {
            code = code.split_once('\n')?.1.trim_start_matches('\n').to_owned();
        }
        let is_quotation = old.contains(code.trim()) && !self.request.removes;
        let is_parroted = path == EXAMPLE_FILE && !self.is_in_question(&path);
        let is_edit = !(code.trim().is_empty()
            || has_open_fence(&code)
            || is_quotation
            || is_parroted
            || old.trim() == code.trim());
        is_edit.then_some(TextEdit { path, old_text: None, new_text: code })
    }

    /// Finds the file for a block without a label: one that has the same definitions, or else the only one in question.
    fn infer(&self, tag: &str, introduction: &str, code: &str) -> Option<String> {
        let fits = |path: &&str| {
            let extension = Path::new(path)
                .extension()
                .is_some_and(|extension| extension == tag || (extension == "txt" && tag == "text"));
            let language = Language::of(Path::new(path));
            extension
                || tag.is_empty()
                || (language == Language::named(tag) && (language.is_some() || !TERMINAL_TAGS.contains(&tag)))
        };
        let named_new = self
            .request
            .text
            .split_whitespace()
            .filter_map(label)
            .filter(|name| Language::of(Path::new(name)).is_some());
        let named_new = named_new.filter(|name| self.read(&self.resolve(name)).is_none());
        let mut paths: Vec<&str> =
            self.request.files.iter().map(String::as_str).chain(named_new).filter(fits).collect();
        paths.dedup();
        let definitions = |path: &str, text: &str| -> Vec<String> {
            let outline = Source::of_file(Path::new(path), text).map(|source| source.outline()).unwrap_or_default();
            let items = outline.iter().flat_map(Item::with_members);
            items.filter(|item| item.kind == ItemKind::Definition).map(|item| item.name.clone()).collect()
        };
        let shares_definition = |path: &&str| {
            let old = definitions(path, &self.read(path).unwrap_or_default());
            definitions(path, code).iter().any(|name| old.contains(name))
        };
        let adds_what_is_asked =
            |path: &&str| definitions(path, code).iter().any(|name| mentions(&self.request.text, name));
        let is_introduced = |path: &&str| {
            let last_line = introduction.trim_end().lines().next_back().unwrap_or_default();
            let is_code = Language::of(Path::new(path)).is_some_and(|language| language != Language::Json);
            last_line.contains(path.rsplit('/').next().unwrap_or(path))
                && (!is_code || !definitions(path, code).is_empty())
        };
        let is_named_data = |path: &&str| {
            let has_no_definitions = Language::of(Path::new(path)).is_none_or(|language| language == Language::Json);
            has_no_definitions && !tag.is_empty() && path.ends_with(tag) && self.request.text.contains(path)
        };
        let tests: [&dyn Fn(&&str) -> bool; 4] =
            [&is_introduced, &shares_definition, &adds_what_is_asked, &is_named_data];
        tests.into_iter().find_map(|test| match paths.iter().copied().filter(test).collect::<Vec<_>>()[..] {
            [only] => Some(only.to_owned()),
            _ => None,
        })
    }

    /// Returns the one file in question that holds this text.
    fn holder(&self, text: &str) -> Option<String> {
        let holds = |path: &&String| self.read(path).is_some_and(|old| old.contains(text.trim()));
        let mut holders = self.request.files.iter().filter(holds);
        holders.next().filter(|_| holders.next().is_none()).cloned()
    }

    fn is_in_question(&self, path: &str) -> bool {
        self.request.files.iter().any(|file| file == path) || self.request.text.contains(path)
    }

    /// Takes a bare name, or a path with made-up folders, for the file that it can only mean.
    fn resolve(&self, name: &str) -> String {
        if let Ok(path) = self.workspace.resolve_existing(name) {
            return path.to_string();
        }
        match (ProjectFiles { paths: self.request.files.clone() }).near(name)[..] {
            [only] => only.to_owned(),
            _ => {
                // Models drop the underscore of a name such as `_base.js`, and put a file in the wrong folder.
                let letters = |path: &str| format!("/{}", path.replace(['_', '-'], "").to_lowercase());
                let own_name = letters(name.rsplit('/').next().unwrap_or(name));
                let mut namesakes = self.request.files.iter().filter(|file| letters(file).ends_with(&own_name));
                let misspelt = namesakes.next().filter(|_| namesakes.next().is_none());
                let misspelt = misspelt.filter(|_| {
                    !self.request.text.contains(name) && !self.request.removes && self.request.new_names().is_empty()
                });
                misspelt.map_or(name.trim_start_matches("./"), String::as_str).to_owned()
            }
        }
    }

    fn read(&self, path: &str) -> Option<String> {
        let file = self.workspace.read_file(&self.workspace.resolve(path).ok()?).ok()??;
        Some(encoding::text_of(&file.bytes).replace("\r\n", "\n"))
    }
}

fn blocks(reply: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut prose_start = 0;
    let mut is_inside = false;
    for (event, bytes) in Parser::new(reply).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if blocks.len() < MAX_BLOCKS => {
                let introduction = reply.get(prose_start..bytes.start).unwrap_or_default().to_owned();
                blocks.push(Block { info: info.trim().to_owned(), introduction, code: String::new() });
                prose_start = bytes.end;
                is_inside = true;
            }
            Event::Text(text) if is_inside && let Some(block) = blocks.last_mut() => block.code += &text,
            // A fence inside the block has ended it early. It was meant to run to the reply's last fence.
            Event::End(TagEnd::CodeBlock)
                if is_inside && let Some(block) = blocks.last_mut().filter(|block| has_open_fence(&block.code)) =>
            {
                let inside = reply[bytes.start..].split_once('\n').and_then(|(_, rest)| rest.rsplit_once("\n```"));
                block.code = inside.map(|(code, _)| format!("{code}\n")).unwrap_or_default();
                break;
            }
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            _ => {}
        }
    }
    blocks
}

fn has_open_fence(code: &str) -> bool {
    code.lines().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1
}

/// Returns the path that is all there is on the last line, apart from decoration.
fn label(text: &str) -> Option<&str> {
    // A CSS selector looks like the name of a hidden file.
    let line = text.trim_end().lines().next_back().filter(|line| !line.contains(['{', ';']))?;
    // The model may copy the range from the heading of an attached part.
    let line = line.split(" (").next()?;
    let words = line.split_whitespace().map(|word| {
        word.trim_start_matches(['#', '*', '`', '[', '"', '\'', '@'])
            .trim_end_matches(['*', '`', ']', '"', '\'', ':', ',', '.'])
    });
    let is_decoration = |word: &&str| {
        let word = word.to_lowercase();
        !word.contains(char::is_alphabetic)
            || matches!(&*word, "file" | "path" | "in")
            || EDIT_CUES.contains(&word.as_str())
    };
    let mut words = words.filter(|word| !is_decoration(word));
    let path = words.next().filter(|_| words.next().is_none())?;
    let has_extension =
        path.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic) && end.len() <= 10);
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "._-/+".contains(letter));
    (is_plain && (has_extension || path.ends_with("file"))).then_some(path)
}

/// Judges a block by the last two lines before it, which are a sentence and perhaps a label.
fn is_example(introduction: &str) -> bool {
    let mut lines = introduction.lines().rev().filter(|line| !line.trim().is_empty());
    let sentence = lines.find(|line| label(line).is_none()).unwrap_or_default();
    let words = words(sentence.trim_end().rsplit(". ").next().unwrap_or_default());
    let last = |cues: &[&str]| words.iter().rposition(|word| cues.contains(&word.as_str()));
    let is_hypothetical = words.iter().any(|word| matches!(word.as_str(), "example" | "could" | "might"));
    is_hypothetical || last(&EXAMPLE_CUES) > last(&EDIT_CUES)
}
