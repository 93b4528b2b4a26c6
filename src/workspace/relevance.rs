//! Chooses the files, or parts of files, that a request is about, so that the model need not look for them.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use super::files::encoding::decode;
use super::project_files::{ProjectFiles, is_log, is_nested_instructions};
use super::secrets::{has_credential, holds_secrets};
use super::syntax::{Item, ItemKind, Source};
use super::words::{identifiers, mentions, occurrences};
use super::{Workspace, WorkspacePath};

/// The most bytes of a request that are looked at, so that a pasted log is not searched word by word.
const MAX_REQUEST_BYTES: usize = 8 << 10;
const MAX_TERMS: usize = 24;
const MAX_MENTION_BYTES: usize = 512;
const MAX_NAMED_FILES: usize = 12;
const MAX_LIKELY_FILES: usize = 3;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// How much of a large project is read for one request. Files whose names match are read first.
const MAX_SCANNED_BYTES: usize = 32 << 20;
/// A larger file is cut to the definitions that the request names, if it names any.
const SMALL_FILE_BYTES: usize = 2000;
/// How many lines are shown on each side of a line that the request cites.
const LINES_AROUND_CITED: usize = 20;
/// A likely file scores at least this share of the best one's score.
const MIN_RELATIVE_SCORE: f64 = 0.45;
const DEFINING_WORDS: [&str; 13] =
    ["def", "fn", "function", "func", "class", "struct", "enum", "trait", "interface", "type", "const", "let", "var"];
#[rustfmt::skip]
const STOP_WORDS: [&str; 75] = [
    "the", "and", "for", "that", "this", "with", "from", "into", "are", "was", "has", "have", "does", "not", "but", "its", "you",
    "can", "could", "would", "should", "must", "will", "please", "what", "which", "when", "where", "why", "how", "there", "then",
    "than", "they", "them", "all", "any", "each", "every", "only", "also", "too", "one", "many", "more", "instead", "always", "now",
    "fix", "add", "make", "change", "update", "rename", "remove", "create", "give", "gives", "use", "bug", "wrong", "right", "code",
    "file", "function", "method", "return", "returns", "true", "false", "value", "show", "tell", "everywhere", "thanks",
];

/// A file to show to the model.
#[derive(Debug, PartialEq)]
pub struct Selection {
    pub path: String,
    /// The lines to show, counted from 1. `None` stands for the whole file.
    pub lines: Option<RangeInclusive<usize>>,
}

/// A request, and how freely files may be chosen for it.
pub struct Query<'a> {
    pub request: &'a str,
    pub max_bytes: usize,
    /// Plain words count too. Otherwise only a word that looks like an identifier leads to a file.
    pub guesses: bool,
    /// Every file that uses a name matters, as for a rename.
    pub wants_uses: bool,
}

/// A word of the request that may occur in the code.
struct Term {
    word: String,
    lower: String,
    is_identifier: bool,
}

struct File {
    path: String,
    text: String,
}

/// Returns the files and parts of files to send with a request. Secret files are chosen only if the request mentions
/// them with `@`.
pub fn select(workspace: &Workspace, files: &ProjectFiles, query: &Query) -> Vec<Selection> {
    let request = &query.request[..query.request.floor_char_boundary(MAX_REQUEST_BYTES)];
    let named = named_files(workspace, files, request);
    let mut terms = terms(request);
    terms.retain(|term| query.guesses || term.is_identifier);
    let mut selections = Vec::new();
    let mut room = query.max_bytes;
    let mut sources = Vec::new();
    for (index, (path, is_mention)) in named.iter().enumerate() {
        let share = room / (named.len() - index);
        match read(workspace, path) {
            Some(file) => {
                let small = if *is_mention { share } else { SMALL_FILE_BYTES * 2 };
                let spent = choose_cited_lines(&file, request, small, share, &mut selections)
                    .or_else(|| choose_parts(&file, &terms, small, share, &mut selections));
                room -= spent.unwrap_or_else(|| choose_start(&file, share, &mut selections));
                sources.push(file);
            }
            None if *is_mention => selections.push(Selection { path: path.clone(), lines: None }),
            None => {}
        }
    }

    let others = if named.is_empty() {
        rank(workspace, files, &terms, request)
            .into_iter()
            .take(MAX_LIKELY_FILES + 3 * usize::from(query.wants_uses))
            .collect()
    } else {
        related(workspace, files, &sources, &terms, query.wants_uses)
    };
    room = room.min(query.max_bytes / 2);
    let is_wanted = |file: &&File| {
        named.iter().all(|(path, _)| *path != file.path)
            && !has_credential(&file.text)
            && !is_log(&file.path)
            && !is_nested_instructions(&file.path)
            && !is_excluded(request, &file.path)
    };
    for file in others.iter().filter(is_wanted) {
        room -= choose_parts(file, &terms, SMALL_FILE_BYTES, room, &mut selections).unwrap_or(0);
    }
    selections
}

/// Returns the mention at an `@`, up to the end of its extension, if splitting the request into words would break it.
/// That is so of a name with letters outside ASCII, or with a space after a backslash.
fn mention_across_separators(request: &str, start: usize) -> Option<String> {
    const ESCAPED_SPACE: &str = "\\ ";
    let rest = &request[start..request.floor_char_boundary(start + MAX_MENTION_BYTES)];
    let extension = rest.find('.')? + 1;
    let mention = &rest[..extension + rest[extension..].bytes().take_while(u8::is_ascii_alphanumeric).count()];
    let follows_word = request[..start].ends_with(|before: char| before.is_ascii_alphanumeric());
    let is_one_word = mention.split(ESCAPED_SPACE).all(|part| !part.contains(char::is_whitespace));
    let would_break = !mention.is_ascii() || mention.contains(ESCAPED_SPACE);
    (would_break && is_one_word && !follows_word).then(|| mention.replace(ESCAPED_SPACE, " "))
}

/// Returns each file that the request names, and whether it does so with `@`.
fn named_files(workspace: &Workspace, files: &ProjectFiles, request: &str) -> Vec<(String, bool)> {
    let quoted = request.match_indices("@\"").filter_map(|(start, _)| {
        let path = serde_json::Deserializer::from_str(&request[start + 1..]).into_iter::<String>().next()?.ok()?;
        Some(format!("@{path}"))
    });
    let is_separator = |character: char| character.is_whitespace() || "\"'`()[]{}<>,;:，。、：（）".contains(character);
    let words = request.split(is_separator).map(|word| word.trim_end_matches(['.', '?', '!']));
    // Chinese and Japanese put no space around a path.
    let words = words.flat_map(|word| std::iter::once(word).chain(word.split(|character: char| !character.is_ascii())));
    let unsplit = request.match_indices('@').filter_map(|(start, _)| mention_across_separators(request, start));
    let candidates = quoted.chain(unsplit).chain(words.map(str::to_owned)).filter(|word| {
        let is_bare_name = word.starts_with(char::is_uppercase) && word.to_lowercase().ends_with("file");
        word.contains(['.', '/', '@']) || is_bare_name
    });
    let mut named: Vec<(String, bool)> = Vec::new();
    for word in candidates.take(MAX_NAMED_FILES * 4) {
        let path = word.strip_prefix('@').unwrap_or(&word);
        let exact = workspace.resolve(path).ok().filter(|resolved| workspace.absolute(resolved).is_file());
        let near = || match files.near(path)[..] {
            [only] => Some(only.to_owned()),
            _ => None,
        };
        // A file that is ignored, or that the request warns off, goes only with `@`.
        let is_wanted =
            |found: &String| word.starts_with('@') || (files.paths.contains(found) && !is_excluded(request, path));
        if let Some(found) = exact.as_ref().map(WorkspacePath::to_string).or_else(near).filter(is_wanted)
            && named.iter().all(|(known, _)| *known != found)
        {
            named.push((found, word.starts_with('@')));
        }
    }
    named.truncate(MAX_NAMED_FILES);
    named
}

/// Returns whether the request names the file only to keep the model away from it.
fn is_excluded(request: &str, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    request.split(['\n', ';']).flat_map(|line| line.split(". ")).any(|sentence| {
        let Some((before, _)) = sentence.split_once(name) else { return false };
        let before = before.to_lowercase();
        ["not read", "n't read", "not open", "n't open", "not look", "n't look", "never read", "not send", "n't send"]
            .iter()
            .any(|phrase| before.contains(phrase))
    })
}

fn terms(request: &str) -> Vec<Term> {
    let mut terms: Vec<Term> = Vec::new();
    for word in
        identifiers(request).filter(|word| word.len() >= 3 && !word.starts_with(|first: char| first.is_ascii_digit()))
    {
        let is_marked = |start: usize| {
            request[..start].ends_with(['`', '.', '/']) || request[start + word.len()..].starts_with(['(', '`'])
        };
        let has_shape = word.contains('_') || word[1..].contains(char::is_uppercase);
        let is_identifier = has_shape || occurrences(request, word).any(is_marked);
        let lower = word.to_lowercase();
        if (is_identifier || !STOP_WORDS.contains(&lower.as_str())) && terms.iter().all(|term| term.lower != lower) {
            terms.push(Term { word: word.to_owned(), lower, is_identifier });
        }
    }
    terms.sort_by_key(|term| !term.is_identifier);
    terms.truncate(MAX_TERMS);
    terms
}

/// Reads a file, or returns `None` if it is large, binary or secret.
fn read(workspace: &Workspace, path: &str) -> Option<File> {
    let file = workspace.open(&WorkspacePath::stored(path.as_bytes())?).ok()??;
    file.metadata().ok().filter(|metadata| metadata.len() <= MAX_FILE_BYTES)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    if holds_secrets(Path::new(path), &bytes) {
        return None;
    }
    Some(File { path: path.to_owned(), text: decode(&bytes)?.without_mark().to_owned() })
}

fn stem(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name).to_lowercase()
}

fn is_test(path: &str) -> bool {
    path.split(|character: char| !character.is_alphabetic()).any(|part| matches!(part, "test" | "tests" | "spec"))
}

fn defines(text: &str, name: &str) -> bool {
    occurrences(text, name).any(|start| {
        let is_imported = text[start + name.len()..].starts_with(" = require(");
        let before = text[..start].strip_suffix(' ').and_then(|before| before.rsplit(char::is_whitespace).next());
        !is_imported && before.is_some_and(|word| DEFINING_WORDS.contains(&word))
    })
}

/// Reads the project's files, those whose names hold a term first.
fn scan<'a>(workspace: &'a Workspace, files: &'a ProjectFiles, terms: &[Term]) -> impl Iterator<Item = File> + 'a {
    let is_generated =
        |path: &str| [".lock", "-lock.json", ".min.js", ".svg", ".map"].iter().any(|end| path.ends_with(end));
    let mut paths: Vec<_> = files.paths.iter().filter(|path| !path.starts_with('.') && !is_generated(path)).collect();
    paths.sort_by_cached_key(|path| {
        let path = path.to_lowercase();
        !terms.iter().any(|term| path.contains(&term.lower))
    });
    let mut scanned = 0;
    paths.into_iter().filter_map(|path| read(workspace, path)).take_while(move |file| {
        // Opening a file costs about as much as reading a page.
        scanned += file.text.len() + 4096;
        scanned <= MAX_SCANNED_BYTES
    })
}

/// Scores files in the manner of TF-IDF: a rare term counts more, and most of all where it is defined or names the
/// file.
fn rank(workspace: &Workspace, files: &ProjectFiles, terms: &[Term], request: &str) -> Vec<File> {
    if terms.is_empty() {
        return Vec::new();
    }
    let mut total = 0;
    let mut candidates = Vec::new();
    for file in scan(workspace, files, terms) {
        total += 1;
        let lower = file.text.to_ascii_lowercase();
        let stem = stem(&file.path);
        // A longer file holds more words by chance.
        let dilution = (1.0 + file.text.len() as f64 / 4000.0).sqrt();
        let strength = |term: &Term| {
            let root = word_root(&term.lower);
            let occurs = lower.contains(root);
            let is_defined = occurs && defines(&file.text, &term.word);
            let naming = if stem == term.lower { 3.0 } else { 2.5 * f64::from(u8::from(stem.contains(&term.lower))) };
            let standing = naming + 3.0 * f64::from(u8::from(is_defined));
            f64::from(u8::from(occurs)) / dilution + standing * if term.is_identifier { 3.0 } else { 0.5 }
        };
        let strengths: Vec<f64> = terms.iter().map(strength).collect();
        if strengths.iter().any(|strength| *strength > 0.0) {
            candidates.push((file, strengths));
        }
    }
    let rarity = |index: usize| {
        let holders = candidates.iter().filter(|(_, strengths)| strengths[index] > 0.0).count();
        (1.0 + f64::from(total) / holders.max(1) as f64).ln()
    };
    let rarities: Vec<_> = (0..terms.len()).map(rarity).collect();
    let is_tiny = candidates.iter().map(|(file, _)| file.text.len()).sum::<usize>() <= SMALL_FILE_BYTES;
    let score = |(file, strengths): (File, Vec<f64>)| {
        let sum: f64 = strengths.iter().zip(&rarities).map(|(strength, rarity)| strength * rarity).sum();
        (if is_test(&file.path) && !request.contains("test") { sum / 3.0 } else { sum }, file)
    };
    let mut scored: Vec<_> = candidates.into_iter().map(score).collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    let least = scored.first().filter(|_| !is_tiny).map_or(0.0, |(best, _)| best * MIN_RELATIVE_SCORE);
    scored.into_iter().take_while(|(score, _)| *score >= least).map(|(_, file)| file).collect()
}

/// Cuts off an English ending, so that "retries" finds `retry` and "shipping" finds `ship`.
fn word_root(word: &str) -> &str {
    let root = ["ies", "ing", "ed", "s", "y"].iter().find_map(|ending| word.strip_suffix(ending));
    root.filter(|root| root.len() >= 4).unwrap_or(word)
}

/// Returns the files that go with the named ones: what a test imports, and for a rename what uses the name.
fn related(workspace: &Workspace, files: &ProjectFiles, named: &[File], terms: &[Term], wants_uses: bool) -> Vec<File> {
    let mut related = Vec::new();
    for test in named.iter().filter(|file| is_test(&file.path)) {
        let outline = Source::of_file(Path::new(&test.path), &test.text).map(|source| source.outline());
        let imports: Vec<_> = outline.into_iter().flatten().filter(|item| item.kind == ItemKind::Import).collect();
        let is_imported = |path: &&String| {
            Path::new(path).extension() == Path::new(&test.path).extension()
                && !is_test(path)
                && imports.iter().any(|import| mentions(&import.name.to_lowercase(), &stem(path)))
        };
        let imported = files.paths.iter().filter(is_imported).filter_map(|path| read(workspace, path));
        related.extend(imported.take(MAX_LIKELY_FILES));
    }
    let names: Vec<_> = terms.iter().filter(|term| named.iter().any(|file| defines(&file.text, &term.word))).collect();
    if wants_uses && !names.is_empty() {
        let uses = |file: &File| names.iter().any(|name| mentions(&file.text, &name.word));
        related.extend(scan(workspace, files, terms).filter(uses).take(MAX_NAMED_FILES));
    }
    related
}

/// Selects the surroundings of the lines that the request cites, as in `NEWS.md:4` or `NEWS.md:4-9`, if the file is
/// large and has no definitions to cut it by. Returns the bytes that this takes, or `None` if it selects nothing.
fn choose_cited_lines(
    file: &File,
    request: &str,
    small: usize,
    room: usize,
    selections: &mut Vec<Selection>,
) -> Option<usize> {
    let lines: Vec<_> = file.text.split_inclusive('\n').collect();
    let cited = |rest: &str| {
        let mut numbers = rest.split(|letter: char| !letter.is_ascii_digit() && letter != '-').next()?.split('-');
        let first = numbers.next()?.parse::<usize>().ok().filter(|first| (1..=lines.len()).contains(first))?;
        let last = numbers.next().and_then(|last| last.parse().ok()).unwrap_or(first).clamp(first, lines.len());
        Some((first.saturating_sub(LINES_AROUND_CITED).max(1), (last + LINES_AROUND_CITED).min(lines.len())))
    };
    let mut spans: Vec<_> = request.split(&format!("{}:", file.path)).skip(1).filter_map(cited).collect();
    if spans.is_empty() || file.text.len() <= small || Source::of_file(Path::new(&file.path), &file.text).is_some() {
        return None;
    }
    spans.sort_unstable();
    let mut merged: Vec<(usize, usize)> = Vec::new();
    for (first, last) in spans {
        match merged.last_mut() {
            Some((_, end)) if first <= *end + 1 => *end = last.max(*end),
            _ => merged.push((first, last)),
        }
    }
    let spent: usize = merged.iter().flat_map(|&(first, last)| &lines[first - 1..last]).map(|line| line.len()).sum();
    if spent > room {
        return None;
    }
    for (first, last) in merged {
        selections.push(Selection { path: file.path.clone(), lines: Some(first..=last) });
    }
    Some(spent)
}

/// Selects a small file whole, and of a larger one the definitions that the terms lead to. Returns the bytes that this
/// takes, or `None` if nothing fits in `room`.
fn choose_parts(
    file: &File,
    terms: &[Term],
    small: usize,
    room: usize,
    selections: &mut Vec<Selection>,
) -> Option<usize> {
    if selections.iter().any(|selection| selection.path == file.path) {
        return Some(0);
    }
    let outline = Source::of_file(Path::new(&file.path), &file.text).filter(|_| file.text.len() > small.min(room));
    let outline = outline.map(|source| source.outline()).unwrap_or_default();
    let items = || outline.iter().flat_map(Item::with_members).filter(|item| item.kind != ItemKind::Import);
    let named_by = |only_identifiers: bool| -> Vec<&Item> {
        let is_named =
            |item: &&Item| terms.iter().any(|term| (term.is_identifier || !only_identifiers) && item.name == term.word);
        items().filter(is_named).collect()
    };
    let mut parts = Some(named_by(true)).filter(|parts| !parts.is_empty()).unwrap_or_else(|| named_by(false));
    if parts.is_empty() && file.text.len() <= room {
        selections.push(Selection { path: file.path.clone(), lines: None });
        return Some(file.text.len());
    }
    if parts.is_empty() {
        let hits = |item: &&Item| {
            let code = file.text[item.start..item.code.end].to_ascii_lowercase();
            terms.iter().filter(|term| code.contains(word_root(&term.lower))).count()
        };
        parts.extend(items().filter(|item| item.members.is_empty() && hits(item) > 0).max_by_key(hits));
    }
    // A method that is named says more than the class that is named with it.
    let holds = |outer: &Item, inner: &Item| outer.code.start < inner.code.start && inner.code.end <= outer.code.end;
    let mut spent = 0;
    for item in parts.iter().filter(|outer| !parts.iter().any(|inner| holds(outer, inner))) {
        let size = item.code.end - item.start;
        if spent + size <= room {
            let first = file.text[..item.start].lines().count() + 1;
            let last = file.text[..item.code.end].lines().count();
            selections.push(Selection { path: file.path.clone(), lines: Some(first..=last) });
            spent += size;
        }
    }
    (spent > 0).then_some(spent)
}

/// Selects as many of the first lines as fit in `room`, and returns their bytes.
fn choose_start(file: &File, room: usize, selections: &mut Vec<Selection>) -> usize {
    let Some(end) = file.text[..file.text.floor_char_boundary(room)].rfind('\n') else { return 0 };
    let last = file.text[..=end].lines().count();
    selections.push(Selection { path: file.path.clone(), lines: Some(1..=last) });
    end + 1
}
