//! Searches file contents in process, with ripgrep's libraries.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkState;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use tokio_util::sync::CancellationToken;

use super::files::Neighbours;
use super::secrets::holds_secrets;
use super::walk::walker;
use super::{Inside, Workspace};

const MOST_PATTERNS: usize = 16;
const MOST_FILES: usize = 100;
const LONGEST_ROW: usize = 400;
const LONGEST_LINE: usize = 16 << 20;
const LARGEST_FILE: u64 = 256 << 20;
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Query<'a> {
    /// Alternatives, one a line.
    pub patterns: &'a str,
    pub literal: bool,
    pub ignores_case: bool,
    pub start: Inside,
    pub glob: Option<&'a str>,
    pub file_type: Option<&'a str>,
    pub context_lines: usize,
    /// No file is read past this many matches.
    pub matches_per_file: usize,
    pub with_secrets: bool,
}

pub struct Row {
    pub number: u64,
    pub text: String,
    pub is_match: bool,
}

pub struct FileMatches {
    pub path: String,
    pub rows: Vec<Row>,
}

pub struct Found {
    pub files: Vec<FileMatches>,
    /// Whether every file was searched.
    pub complete: bool,
    /// Files that were passed over, each with the reason.
    pub skipped: Vec<String>,
    /// The query is no valid regular expression, and was searched for as plain text.
    pub fell_back_to_literal: bool,
}

pub fn search(workspace: &Workspace, query: &Query, cancel: &CancellationToken) -> Result<Found> {
    let patterns: Vec<_> = query.patterns.lines().filter(|pattern| !pattern.is_empty()).collect();
    ensure!((1..=MOST_PATTERNS).contains(&patterns.len()), "query must hold 1 to {MOST_PATTERNS} patterns, one a line");
    let build = |literal| {
        let mut builder = RegexMatcherBuilder::new();
        builder.fixed_strings(literal).case_insensitive(query.ignores_case).multi_line(true).crlf(true);
        builder.build_many(&patterns)
    };
    let as_asked = build(query.literal);
    let fell_back_to_literal = as_asked.is_err();
    let matcher =
        as_asked.or_else(|_| build(true)).map_err(|error| anyhow!("query cannot be searched for: {error}"))?;

    let mut walk = walker(workspace, &query.start);
    if let Some(name) = query.file_type {
        walk.types(
            TypesBuilder::new()
                .add_defaults()
                .select(name)
                .build()
                .context("use a file_type such as rust, py or js, or a glob")?,
        );
    }
    // Applied by hand: given to the walker, a glob would bring ignored files back.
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
        .heap_limit(Some(LONGEST_LINE))
        .before_context(query.context_lines)
        .after_context(query.context_lines)
        .max_matches(Some(query.matches_per_file as u64))
        .build();
    let (began, harvest, glob) = (Instant::now(), &RwLock::new(Harvest::default()), &glob);
    let add = move || harvest.write().unwrap_or_else(PoisonError::into_inner);
    walk.build_parallel().run(|| {
        let (mut searcher, matcher, mut neighbours) = (searcher.clone(), matcher.clone(), Neighbours::default());
        Box::new(move |entry| {
            let Ok(entry) = entry else { return WalkState::Continue };
            if cancel.is_cancelled() || began.elapsed() > DEADLINE {
                add().is_cut_short = true;
                return WalkState::Quit;
            } else if harvest.read().is_ok_and(|harvest| harvest.ends_before(entry.path())) {
                return WalkState::Skip;
            }
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && !glob.matched(entry.path(), false).is_ignore()
                && let Ok(path) = entry.path().strip_prefix(workspace.root())
                && let Some(path) = Inside::stored(path.as_os_str().as_encoded_bytes())
            {
                let Some((file, size)) = neighbours.open(workspace, &path) else {
                    add().skipped.push(format!("{path} (cannot be read)"));
                    return WalkState::Continue;
                };
                let mut content = BufReader::new(file);
                if size > LARGEST_FILE {
                    add().skipped.push(format!("{path} (over 256 MiB)"));
                } else if !query.with_secrets && holds_secrets(path.as_path(), content.fill_buf().unwrap_or_default()) {
                    add().skipped.push(format!("{path} (secret)"));
                } else {
                    let mut rows = Rows { rows: Vec::new(), matcher: &matcher };
                    // A file that cannot be read to its end still gives the matches found before that.
                    if let Err(error) = searcher.search_reader(&matcher, content, &mut rows) {
                        let cause = error.raw_os_error().map_or("a line over 16 MiB".into(), |_| error.to_string());
                        add().skipped.push(format!("the rest of {path} ({cause})"));
                    }
                    if rows.rows.iter().any(|row| row.is_match) {
                        add().add(entry.into_path(), FileMatches { path: path.to_string(), rows: rows.rows });
                    }
                }
            }
            WalkState::Continue
        })
    });
    let Harvest { files, mut skipped, is_cut_short } = std::mem::take(&mut *add());
    skipped.sort();
    Ok(Found {
        complete: !is_cut_short && files.len() < MOST_FILES,
        files: files.into_values().collect(),
        skipped,
        fell_back_to_literal,
    })
}

/// Keeps the first files by name, so that the result does not depend on which thread was quicker.
#[derive(Default)]
struct Harvest {
    files: BTreeMap<PathBuf, FileMatches>,
    skipped: Vec<String>,
    is_cut_short: bool,
}

impl Harvest {
    fn add(&mut self, path: PathBuf, matches: FileMatches) {
        self.files.insert(path, matches);
        if self.files.len() > MOST_FILES {
            self.files.pop_last();
        }
    }

    fn ends_before(&self, path: &Path) -> bool {
        self.files.len() == MOST_FILES && self.files.last_key_value().is_some_and(|(last, _)| last.as_path() < path)
    }
}

struct Rows<'a> {
    rows: Vec<Row>,
    matcher: &'a RegexMatcher,
}

impl Rows<'_> {
    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let mut text = String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned();
        if text.len() > LONGEST_ROW {
            let found = self.matcher.find(text.as_bytes()).ok().flatten().map_or(0, |found| found.start());
            let start = text.floor_char_boundary(found.saturating_sub(LONGEST_ROW / 4));
            let end = text.floor_char_boundary(start + LONGEST_ROW);
            let ellipsis = |is_cut| if is_cut { "…" } else { "" };
            text = [ellipsis(start > 0), &text[start..end], ellipsis(end < text.len())].concat();
        }
        self.rows.push(Row { number: number.unwrap_or_default(), text, is_match });
        Ok(true)
    }
}

impl Sink for Rows<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.push(found.line_number(), found.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.push(context.line_number(), context.bytes(), false)
    }
}
