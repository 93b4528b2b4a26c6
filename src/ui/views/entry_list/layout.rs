//! Entries as rows, memoised on content, width and folds.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::blocks::{blocks, run_blocks};
use super::illustrations::{Illustrated, PictureLink, Sources, links_in};
use super::runs::{RunHeading, Runs};
use crate::picture::Size;
use crate::protocol::{Body, EntryId, Folds, Part, ReplyState, Slot};
use crate::text::highlight::Framing;
use crate::text::line::Line;
use crate::text::markdown::{Markdown, Options};
use crate::text::style::Role;
use crate::ui::canvas::highlights::{BlockKey, Code};
use crate::ui::pictures::Files;

const LAYOUTS_KEPT: usize = 256;

/// A block's content: fixed rows, or Markdown that may still grow.
pub enum Flow {
    Rows(Vec<Line>),
    Markdown(Markdown),
}

/// One part of an entry, laid out as rows.
pub struct Block {
    pub part: Part,
    pub indent: usize,
    /// The mark in the margin of the first row.
    pub mark: &'static str,
    /// A background across the full width.
    pub band: Option<Role>,
    /// Whether some rows are left out, as in a preview.
    pub clipped: bool,
    pub flow: Flow,
    /// The flow with room for its pictures, if it has any.
    pub illustrated: Option<Illustrated>,
}

impl Block {
    pub fn rows(part: Part, indent: usize, rows: Vec<Line>) -> Self {
        Self { part, indent, mark: "", band: None, clipped: false, flow: Flow::Rows(rows), illustrated: None }
    }

    pub fn markdown(part: Part, indent: usize, options: Options) -> Self {
        Self { flow: Flow::Markdown(Markdown::new(options)), ..Self::rows(part, indent, Vec::new()) }
    }

    pub fn lines(&self) -> &[Line] {
        self.illustrated.as_ref().map_or(self.text_lines(), |illustrated| &illustrated.rows)
    }

    fn text_lines(&self) -> &[Line] {
        match &self.flow {
            Flow::Rows(rows) => rows,
            Flow::Markdown(markdown) => markdown.rows(),
        }
    }

    /// Returns the code that a row of this block belongs to.
    pub fn code<'a>(&'a self, line: &Line, body: &'a Body, text: u64) -> Option<Code<'a>> {
        let key = BlockKey { text, start: line.code? };
        let Cow::Borrowed(source) = self.part.source(body) else { return None };
        match (&self.flow, self.part, body) {
            (Flow::Markdown(markdown), ..) => {
                let block = markdown.code_block(key.start)?;
                Some(Code {
                    key,
                    language: &block.language,
                    framing: Framing::Bare,
                    source,
                    bytes: block.bytes.clone(),
                })
            }
            (_, Part::Output, Body::Tool(card)) => {
                let excerpt = card.detail.as_ref()?.excerpt.as_ref()?;
                let framing = if excerpt.numbered { Framing::Numbered } else { Framing::Bare };
                Some(Code { key, language: &excerpt.path, framing, source, bytes: 0..source.len() })
            }
            (_, Part::Diff(index), Body::Tool(card)) => {
                let language = &card.detail.as_ref()?.diffs.get(index)?.path;
                Some(Code { key, language, framing: Framing::Diff, source, bytes: 0..source.len() })
            }
            _ => None,
        }
    }
}

/// All that decides which blocks an entry has; growing text only extends them.
#[derive(PartialEq)]
struct Key {
    revision: u64,
    cells: usize,
    cell: Size,
    folds: Folds,
    has_text: [bool; 2],
    run: Option<RunHeading>,
}

/// The blocks of one entry, at one width and with one state of its folds.
pub struct Layout {
    key: Option<Key>,
    pub blocks: Vec<Block>,
    pub links: Vec<PictureLink>,
    /// What was known of the workspace's pictures when the blocks were last given theirs.
    files: Option<Files>,
    in_use: bool,
}

/// The layout of an entry inside a folded run.
const HIDDEN: &Layout = &Layout { key: None, blocks: Vec::new(), links: Vec::new(), files: None, in_use: false };

impl Layout {
    pub fn height(&self) -> usize {
        self.blocks.iter().map(|block| block.lines().len()).sum()
    }

    /// Returns the rows from `first` on, each as its block and its index in that.
    pub fn rows_from(&self, mut first: usize) -> impl Iterator<Item = (&Block, usize)> {
        self.blocks.iter().flat_map(move |block| {
            let skipped = first.min(block.lines().len());
            first -= skipped;
            (skipped..block.lines().len()).map(move |index| (block, index))
        })
    }

    /// Returns the very row that shows a place, or `None` if that is folded away or left out of a preview.
    pub fn row_showing(&self, part: Part, byte: usize) -> Option<usize> {
        let shows = |line: &Line| {
            line.spans.iter().any(|span| span.source.as_ref().is_some_and(|source| source.contains(&byte)))
        };
        self.rows_from(0).position(|(block, row)| block.part == part && shows(&block.lines()[row]))
    }

    /// Returns the first of the rows that start where the row holding this place does. If its part is folded away,
    /// returns the row above where it would be.
    pub fn row_of(&self, part: Part, byte: usize) -> usize {
        let above: usize =
            self.blocks.iter().take_while(|block| block.part < part).map(|block| block.lines().len()).sum();
        let Some(lines) = self.blocks.iter().find(|block| block.part == part).map(Block::lines) else {
            return above.saturating_sub(1);
        };
        let holder =
            lines.partition_point(|line| line.anchor <= byte).checked_sub(1).map_or(0, |index| lines[index].anchor);
        above + lines.partition_point(|line| line.anchor < holder)
    }
}

/// The cache of entries' layouts, with the width and folds that they are made for.
#[derive(Default)]
pub struct Layouts {
    pub cells: usize,
    /// The size of a cell in pixels.
    pub cell: Size,
    pub files: Files,
    /// The file whose text the list shows, if it shows one.
    pub document: Option<String>,
    pub folds: BTreeMap<EntryId, Folds>,
    pub runs: Runs,
    cache: HashMap<EntryId, Layout>,
    /// Entries laid out so far, for tests that guard the cost of a frame.
    pub built: usize,
}

impl Layouts {
    pub fn folds(&self, id: EntryId) -> Folds {
        self.folds.get(&id).copied().unwrap_or_default()
    }

    pub fn get(&mut self, slot: &Slot) -> &Layout {
        let id = slot.entry.id;
        if self.runs.hides(id) {
            return HIDDEN;
        }
        let body = &slot.entry.body;
        let has_text = [Part::Reasoning, Part::Text].map(|part| !part.source(body).is_empty());
        let run = self.runs.heading(id).cloned();
        let key =
            Key { revision: slot.revision, cells: self.cells, cell: self.cell, folds: self.folds(id), has_text, run };
        if self.cache.get(&id).is_some_and(|layout| layout.key.as_ref() != Some(&key)) {
            self.cache.remove(&id);
        }
        let layout = self.cache.entry(id).or_insert_with(|| {
            self.built += 1;
            let own = || blocks(body, key.folds, key.cells);
            let blocks = key.run.as_ref().map_or_else(own, |run| run_blocks(run, key.cells, own));
            Layout {
                blocks,
                key: Some(key),
                links: links_in(body, self.document.as_deref()),
                files: None,
                in_use: true,
            }
        });
        layout.in_use = true;
        let growing = matches!(body, Body::Reply(reply) if reply.state == ReplyState::Receiving);
        for block in &mut layout.blocks {
            if let Flow::Markdown(markdown) = &mut block.flow {
                markdown.update(&block.part.source(body), growing);
            }
        }
        let has_pictures = !layout.links.is_empty() || !slot.entry.attachments.is_empty();
        if has_pictures && layout.files.as_ref().is_none_or(|files| !Arc::ptr_eq(files, &self.files)) {
            let files = layout.files.insert(self.files.clone());
            let sources =
                Sources { entry: &slot.entry, links: &layout.links, files, cells: self.cells, cell: self.cell };
            for block in &mut layout.blocks {
                block.illustrated = Illustrated::new(block.part, block.text_lines(), &sources);
            }
        }
        layout
    }

    pub fn end_frame(&mut self) {
        let crowded = self.cache.len() > LAYOUTS_KEPT;
        self.cache.retain(|_, layout| std::mem::take(&mut layout.in_use) || !crowded);
    }
}
