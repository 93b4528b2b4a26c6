//! Turns a body into text, by its type and its charset.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use regex::bytes::Regex;
use tokio_util::sync::CancellationToken;

use super::{Body, WebUrl, html, links};

/// The most bytes of a page: as it is sent, once it is decompressed, and as text.
pub(super) const MAX_PAGE_BYTES: usize = 5 << 20;
/// How far into a page browsers look for its charset and its type.
const SNIFFED_BYTES: usize = 1024;
/// The server chooses a type's name, so an error quotes no more of it than real names have.
const MAX_TYPE_BYTES: usize = 80;

static META_CHARSET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i-u)<meta[^>]+charset\s*=\s*["']?([\w-]+)"#).expect("a valid pattern"));

/// How a body becomes text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Html,
    Markdown,
    Plain,
    /// The server has named no type, so the first bytes decide.
    Unlabelled,
}

impl Format {
    /// Fails for a type that is not text.
    pub fn of(media_type: &Mime) -> Result<Self> {
        let suffix = media_type.suffix().map(|suffix| suffix.as_str());
        match (media_type.type_().as_str(), media_type.subtype().as_str(), suffix) {
            ("text", "html", _) | ("application", "xhtml", _) => Ok(Self::Html),
            ("text", "markdown" | "x-markdown", _) => Ok(Self::Markdown),
            ("text", ..)
            | ("application", _, Some("json" | "xml" | "yaml"))
            | ("application", "json" | "x-ndjson" | "xml" | "javascript" | "yaml" | "x-yaml" | "toml" | "x-sh", _) => {
                Ok(Self::Plain)
            }
            _ => {
                let name = media_type.essence_str();
                let name = &name[..name.floor_char_boundary(MAX_TYPE_BYTES)];
                bail!("the page is of type {name}. Only HTML, Markdown, JSON and other text can be read.")
            }
        }
    }
}

/// The text of a page.
pub struct Page {
    pub text: String,
    /// The page goes on, past one of the limits on its size.
    pub is_cut: bool,
}

impl Page {
    /// Converts a body that has come from `url`. It may block, and gives up once `stop` is cancelled.
    pub fn from_body(body: &Body, url: &WebUrl, stop: &CancellationToken) -> Result<Self> {
        let start = &body.bytes[..body.bytes.len().min(SNIFFED_BYTES)];
        let format = if body.format == Format::Unlabelled { sniff(start)? } else { body.format };
        let declared = body.charset.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
        let encoding = declared.or_else(|| meta_charset(start).filter(|_| format == Format::Html));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&body.bytes);
        let mut page = match format {
            Format::Html => html::to_markdown(&text, url.url(), stop)?,
            Format::Markdown => Self { text: links::absolute_in_markdown(&text, url.url()), is_cut: false },
            Format::Plain | Format::Unlabelled => Self { text: text.into_owned(), is_cut: false },
        };
        page.is_cut |= body.is_cut || page.text.len() > MAX_PAGE_BYTES;
        page.text.truncate(page.text.floor_char_boundary(MAX_PAGE_BYTES));
        Ok(page)
    }
}

fn sniff(start: &[u8]) -> Result<Format> {
    ensure!(!start.contains(&0), "the page has no type, and is not text");
    let start = start.trim_ascii_start().to_ascii_lowercase();
    let is_html = start.starts_with(b"<!doctype html") || start.starts_with(b"<html");
    Ok(if is_html { Format::Html } else { Format::Plain })
}

fn meta_charset(start: &[u8]) -> Option<&'static Encoding> {
    let encoding = Encoding::for_label(META_CHARSET.captures(start)?.get(1)?.as_bytes())?;
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    Some(encoding.output_encoding())
}
