//! HTML to Markdown, at a bounded cost.
//!
//! An HTML parser takes quadratic time on deep nesting, and the converter recurses and pads every row of a table. So a
//! page is first only tokenized, and written again as shallow, well-nested HTML. The converter sees nothing else.

mod simplifier;

use std::cell::RefCell;

use anyhow::{Result, ensure};
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use simplifier::{MAX_DEPTH, Simplifier};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Page;
use crate::util::one_line;

/// The tokenizer compares each attribute of a tag with all before it. Small pieces let a stop take effect even then.
const PIECE_BYTES: usize = 1024;
/// The parser adds elements of its own, such as `html`, `body` and `tbody`.
const IMPLIED_DEPTH: usize = 16;
/// The noncharacter that carries an underscore through the converter, whose `max\_size` a model would copy into code.
const UNDERSCORE: &str = "\u{fdd0}";

pub(super) fn to_markdown(html: &str, base: &Url, stop: &CancellationToken) -> Result<Page> {
    let tokenizer = Tokenizer::new(Sink(RefCell::new(Simplifier::new(base.clone()))), TokenizerOpts::default());
    let input = BufferQueue::default();
    let mut rest = html;
    while !rest.is_empty() && !tokenizer.sink.0.borrow().is_full() {
        ensure!(!stop.is_cancelled(), "the conversion was stopped");
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        input.push_back(piece.into());
        // The result only tells of scripts to run, which our sink never asks for.
        let _ = tokenizer.feed(&input);
        rest = after;
    }
    tokenizer.end();
    let simplifier = tokenizer.sink.0.into_inner();
    let is_cut = simplifier.is_full();
    let text = converter().convert(simplifier.finish())?.replace(UNDERSCORE, "_");
    Ok(Page { text, is_cut })
}

/// Returns a converter that spends no tokens on alignment.
fn converter() -> HtmlToMarkdown {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Omit(MAX_DEPTH + IMPLIED_DEPTH),
        ..Options::default()
    };
    HtmlToMarkdown::builder().options(options).add_handler(vec!["a"], link).build()
}

/// Writes a link whose address can be copied as it stands. The converter's own has backslashes before `&` and `(`.
fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    let label = one_line(&content);
    let Some(target) = element.node.attr("href").filter(|_| !label.is_empty()) else { return Some(content.into()) };
    let target = if target.contains(['(', ')']) { format!("<{}>", &*target) } else { String::from(&*target) };
    let before = &content[..content.len() - content.trim_start().len()];
    let after = &content[content.trim_end().len()..];
    Some(format!("{before}[{label}]({target}){after}").into())
}

/// Passes tokens to the simplifier, and tells the tokenizer which elements hold text instead of tags.
struct Sink(RefCell<Simplifier>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut simplifier = self.0.borrow_mut();
        match token {
            _ if simplifier.is_full() => {}
            Token::CharacterTokens(text) => simplifier.text(&text.replace('_', UNDERSCORE)),
            Token::TagToken(tag) if tag.kind == TagKind::EndTag => simplifier.end_tag(&tag.name),
            Token::TagToken(tag) => {
                simplifier.start_tag(&tag);
                match &*tag.name {
                    _ if tag.self_closing => {}
                    "script" => return TokenSinkResult::RawData(RawKind::ScriptData),
                    "style" | "iframe" => return TokenSinkResult::RawData(RawKind::Rawtext),
                    "title" | "textarea" => return TokenSinkResult::RawData(RawKind::Rcdata),
                    _ => {}
                }
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}
