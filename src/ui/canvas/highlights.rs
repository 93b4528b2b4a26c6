//! Syntax colours for the code in view. They are asked for as it is painted and arrive later.

use std::collections::HashMap;
use std::ops::Range;

use crate::text::highlight::{Framing, Language, Token};
use crate::text::line::Line;
use crate::ui::context::Outbox;
use crate::ui::effect::{HighlightRequest, Request, RequestId};

const BLOCKS_KEPT: usize = 256;
/// A large block is coloured in pieces, so that its top shows early and others get their turn.
const PIECE_BYTES: usize = 16 << 10;

/// A block of code: a number for the text that holds it, and where in that text it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockKey {
    pub text: u64,
    pub start: usize,
}

/// A block of code to be coloured: its language and where it lies in its source.
pub struct Code<'a> {
    pub key: BlockKey,
    pub language: &'a str,
    pub framing: Framing,
    /// The text that holds the block. It may grow, but never change.
    pub source: &'a str,
    pub bytes: Range<usize>,
}

struct Block {
    id: u64,
    tokens: Vec<Token>,
    /// The end of the whole lines asked for.
    settled: usize,
    /// The end of all that was asked for.
    asked: usize,
    /// The request in flight, and where its text starts.
    pending: Option<(RequestId, usize)>,
    in_view: bool,
}

/// The syntax colours of recently painted code blocks, and the requests for more.
#[derive(Default)]
pub struct Highlights {
    blocks: HashMap<BlockKey, Block>,
    ids: u64,
}

impl Highlights {
    /// Returns a number for [`BlockKey::text`] that no other text has.
    pub fn new_text(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    /// Returns the colours of a row as far as they are known, and asks for more if the row is near their end.
    pub fn tokens(&mut self, code: Code, row: &Line, outbox: &mut Outbox) -> &[Token] {
        if code.language.is_empty() {
            return &[];
        }
        let id = self.new_text();
        let start = code.bytes.start;
        let new = || Block { id, tokens: Vec::new(), settled: start, asked: start, pending: None, in_view: true };
        let block = self.blocks.entry(code.key).or_insert_with(new);
        block.in_view = true;
        if block.pending.is_none()
            && block.asked < code.bytes.end.min(row.anchor + PIECE_BYTES)
            && let Some(rest) = code.source.get(block.settled..code.bytes.end)
        {
            let line_end = rest.bytes().skip(PIECE_BYTES).position(|byte| byte == b'\n');
            let offset = block.settled;
            let text = line_end.map_or(rest, |extra| &rest[..=PIECE_BYTES + extra]);
            let language = Language { name: code.language.to_owned(), framing: code.framing };
            let request = HighlightRequest { block: block.id, language, offset, text: text.to_owned() };
            block.pending = Some((outbox.request(Request::Highlight(request)), offset));
            block.asked = offset + text.len();
            block.settled = offset + text.rfind('\n').map_or(0, |newline| newline + 1);
        }
        // Narrowing them once makes a cell cost the same in a block of any length.
        let bytes = row.source().unwrap_or_default();
        let rest = &block.tokens[block.tokens.partition_point(|token| token.bytes.end <= bytes.start)..];
        &rest[..rest.iter().take_while(|token| token.bytes.start < bytes.end).count()]
    }

    pub fn receive(&mut self, id: RequestId, tokens: Vec<Token>) {
        for block in self.blocks.values_mut() {
            if let Some((_, offset)) = block.pending.take_if(|(pending, _)| *pending == id) {
                block.tokens.truncate(block.tokens.partition_point(|token| token.bytes.start < offset));
                return block.tokens.extend(tokens);
            }
        }
    }

    pub fn end_frame(&mut self) {
        let crowded = self.blocks.len() > BLOCKS_KEPT;
        self.blocks.retain(|_, block| std::mem::take(&mut block.in_view) || !crowded);
    }
}
