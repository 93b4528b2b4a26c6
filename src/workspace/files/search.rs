//! Searches file contents in process, with ripgrep's libraries.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkFinish, SinkMatch};
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{WalkBuilder, WalkState};
use parking_lot::{RwLock, RwLockWriteGuard};
use tokio_util::sync::CancellationToken;

use super::encoding::{self, BINARY_PROBE_BYTES, looks_binary};
use super::read::{self, SiblingOpener};
use super::scope::Scope;
use super::skips::{Reason, Skips};
use crate::workspace::secrets::{has_secret_name, holds_secrets};
use crate::workspace::{Workspace, WorkspacePath};

const MAX_PATTERNS: usize = 16;
const MAX_FILES: usize = 100;
const MAX_ROW_BYTES: usize = 400;
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_SEARCHED_FILE_BYTES: u64 = 256 << 20;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(120);

/// What to search for, in which files, and how much of each match to return.
pub struct Query<'a> {
    /// The patterns, one a line, of which any may match.
    pub patterns: &'a str,
    pub literal: bool,
    pub ignores_case: bool,
    pub start: WorkspacePath,
    pub glob: Option<&'a str>,
    pub file_type: Option<&'a str>,
    pub context_lines: usize,
    /// No file is read past this many matches.
    pub matches_per_file: usize,
    pub with_secrets: bool,
}

/// One line of a search result, which is a match or context for one.
pub struct Row {
    pub number: u64,
    pub text: String,
    pub is_match: bool,
}

/// The lines that a search has found in one file.
pub struct FileMatches {
    pub path: String,
    pub rows: Vec<Row>,
}

/// The result of a search, with what it has passed over.
pub struct Found {
    pub files: Vec<FileMatches>,
    /// Whether every file was searched.
    pub complete: bool,
    pub skips: Skips,
    /// The query is no valid regular expression, and was searched for as plain text.
    pub fell_back_to_literal: bool,
}

pub fn search(workspace: &Workspace, query: &Query, cancel: &CancellationToken) -> Result<Found> {
    let patterns: Vec<_> = query.patterns.lines().filter(|pattern| !pattern.is_empty()).collect();
    ensure!((1..=MAX_PATTERNS).contains(&patterns.len()), "query must hold 1 to {MAX_PATTERNS} patterns, one a line");
    let build = |literal| {
        let mut builder = RegexMatcherBuilder::new();
        builder.fixed_strings(literal).case_insensitive(query.ignores_case).multi_line(true).crlf(true);
        builder.build_many(&patterns)
    };
    let as_asked = build(query.literal);
    let fell_back_to_literal = as_asked.is_err();
    let matcher =
        as_asked.or_else(|_| build(true)).map_err(|error| anyhow!("query cannot be searched for: {error}"))?;

    let mut walk = WalkBuilder::new(workspace.absolute(&query.start));
    // The scope decides in the place of the walker's own filters.
    walk.standard_filters(false);
    if let Some(name) = query.file_type {
        walk.types(
            TypesBuilder::new()
                .add_defaults()
                .select(name)
                .build()
                .context("use a file_type such as rust, py or js, or a glob")?,
        );
    }
    // The glob is applied by hand: given to the walker, a glob would bring ignored files back.
    let mut glob = OverrideBuilder::new(workspace.root());
    // Models list alternatives with commas, and write paths from the folder searched or from the root.
    for pattern in query
        .glob
        .into_iter()
        .flat_map(|list| list.split(move |character| character == ',' && !list.contains('{')))
        .map(str::trim)
    {
        glob.add(pattern)?;
        if pattern.contains('/') && !pattern.starts_with('!') && !query.start.is_root() {
            glob.add(&format!("{}/{pattern}", query.start))?;
        }
    }
    let glob = glob.build()?;

    let searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .before_context(query.context_lines)
        .after_context(query.context_lines)
        .max_matches(Some(query.matches_per_file as u64))
        .build();
    let began = Instant::now();
    let results = &RwLock::new(SearchResults::default());
    let glob = &glob;
    let scope = Scope::below(workspace, &query.start);
    walk.build_parallel().run(|| {
        let mut scope = scope.clone();
        let mut worker = Worker {
            workspace,
            query,
            results,
            searcher: searcher.clone(),
            matcher: matcher.clone(),
            opener: SiblingOpener::default(),
            buffer: Vec::new(),
        };
        Box::new(move |entry| {
            if cancel.is_cancelled() || began.elapsed() > SEARCH_TIMEOUT {
                worker.results().is_cut_short = true;
                return WalkState::Quit;
            }
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = failed_path(&error).and_then(|path| path.strip_prefix(workspace.root()).ok());
                    worker
                        .results()
                        .skips
                        .add(path.unwrap_or(Path::new("a folder")).display().to_string(), Reason::Unreadable);
                    return WalkState::Continue;
                }
            };
            let relative = entry.path().strip_prefix(workspace.root()).ok();
            let path = relative.and_then(|path| WorkspacePath::stored(path.as_os_str().as_encoded_bytes()));
            let Some((path, kind)) = path.zip(entry.file_type()) else { return WalkState::Skip };
            if results.read().ends_before(path.as_path())
                || (kind.is_file() && glob.matched(entry.path(), false).is_ignore())
            {
                return WalkState::Skip;
            } else if entry.depth() > 0
                && let Some(exclusion) = scope.exclusion(&path, kind.is_dir())
            {
                let slash = if kind.is_dir() { "/" } else { "" };
                worker.results().skips.add_excluded(format!("{path}{slash}"), exclusion);
                return WalkState::Skip;
            } else if kind.is_symlink() {
                worker.results().skips.add_link(workspace, &path, false);
            } else if kind.is_file()
                && let Err(reason) = worker.search(&path)
            {
                worker.results().skips.add(path.to_string(), reason);
            }
            WalkState::Continue
        })
    });
    let SearchResults { files, skips, is_cut_short } = std::mem::take(&mut *results.write());
    Ok(Found {
        complete: !is_cut_short && files.len() < MAX_FILES,
        files: files.into_values().collect(),
        skips,
        fell_back_to_literal,
    })
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}

/// What one thread of a search works with.
struct Worker<'a> {
    workspace: &'a Workspace,
    query: &'a Query<'a>,
    results: &'a RwLock<SearchResults>,
    searcher: Searcher,
    matcher: RegexMatcher,
    opener: SiblingOpener,
    buffer: Vec<u8>,
}

impl<'a> Worker<'a> {
    fn results(&self) -> RwLockWriteGuard<'a, SearchResults> {
        self.results.write()
    }

    /// Searches one file. An error says why the file was not searched, or not all of it.
    fn search(&mut self, path: &WorkspacePath) -> Result<(), Reason> {
        let hides_secrets = !self.query.with_secrets;
        let (file, size) = self.opener.open(self.workspace, path).ok_or(Reason::Unreadable)?;
        if size > MAX_SEARCHED_FILE_BYTES {
            return Err(Reason::TooLarge);
        }
        // Pictures and the like give themselves away at their start, and need not be read on.
        self.buffer.clear();
        self.read_up_to(&file, size.min(BINARY_PROBE_BYTES))?;
        let has_mark = encoding_rs::Encoding::for_bom(&self.buffer).is_some();
        if looks_binary(&self.buffer) {
            return Err(if hides_secrets && has_secret_name(path.as_path()) { Reason::Secret } else { Reason::Binary });
        }
        self.read_up_to(&file, size.min(read::MAX_FILE_BYTES))?;
        if hides_secrets && holds_secrets(path.as_path(), &self.buffer) {
            return Err(Reason::Secret);
        }
        let mut rows = RowSink { rows: Vec::new(), matcher: &self.matcher, is_binary: false };
        let searched = if size > read::MAX_FILE_BYTES {
            self.searcher.search_reader(&self.matcher, self.buffer.chain(&file), &mut rows)
        } else {
            self.searcher.search_slice(&self.matcher, &self.buffer, &mut rows)
        };
        // A file that cannot be read to its end still gives the matches found before that.
        let RowSink { rows, is_binary, .. } = rows;
        if rows.iter().any(|row| row.is_match) {
            self.results().add(path.as_path().to_owned(), FileMatches { path: path.to_string(), rows });
        }
        let is_undecodable =
            || !has_mark && str::from_utf8(&self.buffer).is_err_and(|error| error.error_len().is_some());
        match searched {
            Err(error) if error.raw_os_error().is_some() => Err(Reason::Unreadable),
            Err(_) => Err(Reason::LongLine),
            Ok(()) if is_binary => Err(Reason::Binary),
            Ok(()) if !self.query.patterns.is_ascii() && is_undecodable() => Err(Reason::NotUtf8),
            Ok(()) => Ok(()),
        }
    }

    /// Fills the buffer to `length`, or to the end of the file.
    fn read_up_to(&mut self, file: &std::fs::File, length: u64) -> Result<(), Reason> {
        let missing = length.saturating_sub(self.buffer.len() as u64);
        self.buffer.reserve(missing as usize);
        file.take(missing).read_to_end(&mut self.buffer).map(drop).or(Err(Reason::Unreadable))
    }
}

/// Keeps the first files by name, so that the result does not depend on which thread was quicker.
#[derive(Default)]
struct SearchResults {
    files: BTreeMap<PathBuf, FileMatches>,
    skips: Skips,
    is_cut_short: bool,
}

impl SearchResults {
    fn add(&mut self, path: PathBuf, matches: FileMatches) {
        self.files.insert(path, matches);
        if self.files.len() > MAX_FILES {
            self.files.pop_last();
        }
    }

    fn ends_before(&self, path: &Path) -> bool {
        self.files.len() == MAX_FILES && self.files.last_key_value().is_some_and(|(last, _)| last.as_path() < path)
    }
}

struct RowSink<'a> {
    rows: Vec<Row>,
    matcher: &'a RegexMatcher,
    is_binary: bool,
}

impl RowSink<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let mut text = encoding::escape(bytes).trim_end_matches(['\r', '\n']).to_owned();
        if text.len() > MAX_ROW_BYTES {
            let found = self.matcher.find(text.as_bytes()).ok().flatten().map_or(0, |found| found.start());
            let start = text.floor_char_boundary(found.saturating_sub(MAX_ROW_BYTES / 4));
            let end = text.floor_char_boundary(start + MAX_ROW_BYTES);
            let ellipsis = |is_cut| if is_cut { "…" } else { "" };
            text = [ellipsis(start > 0), &text[start..end], ellipsis(end < text.len())].concat();
        }
        self.rows.push(Row { number: number.unwrap_or_default(), text, is_match });
        Ok(true)
    }
}

impl Sink for RowSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.push(found.line_number(), found.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.push(context.line_number(), context.bytes(), false)
    }

    fn finish(&mut self, _: &Searcher, summary: &SinkFinish) -> io::Result<()> {
        self.is_binary = summary.binary_byte_offset().is_some();
        Ok(())
    }
}
