//! Decides which of the forms that another program offers is the one that the user means.

use super::{Error, uri_list};
use crate::ui::effect::{ClipboardKind, Reply};

const URI_LIST: &str = "text/uri-list";
const HTML: &str = "text/html";
/// The types of plain text, the best first.
const TEXT_TYPES: &[&str] = &["text/plain;charset=utf-8", "UTF8_STRING", "text/plain", "STRING", "TEXT"];
/// The types of pictures, the best first. Programs convert on request, and PNG loses nothing by that.
const PICTURE_TYPES: &[&str] = &["image/png", "image/jpeg", "image/webp", "image/gif"];
/// Types that office programs offer, and browsers do not.
const DOCUMENT_TYPES: &[&str] = &["text/rtf", "text/richtext", "application/x-gnumeric"];
const ADDRESS_SCHEMES: &[&str] = &["http://", "https://", "file://", "blob:", "data:image/"];

/// What another program has copied or dragged. A form that it does not hand over after all is read as empty.
pub trait Offer {
    fn read(&mut self, mime_type: &str) -> Result<Vec<u8>, Error>;

    fn read_text(&mut self, mime_type: &str) -> Result<String, Error>;
}

/// Which forms a paste or a drop may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Anything,
    Text,
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "winit reads the drops on macOS"))]
    FilesOrPicture,
}

impl From<ClipboardKind> for Wanted {
    fn from(kind: ClipboardKind) -> Self {
        match kind {
            ClipboardKind::Clipboard => Self::Anything,
            ClipboardKind::Primary => Self::Text,
        }
    }
}

/// Reads the best of the offered `types`: local files, or else text, or else a picture.
///
/// Files come first, since a file manager offers their paths as text too. Text comes before a picture, since a
/// spreadsheet offers a rendering of its cells. A picture's own address counts as neither file nor text.
pub fn choose(types: &[String], wanted: Wanted, offer: &mut impl Offer) -> Result<Reply, Error> {
    let list_type = find(types, &[URI_LIST]).filter(|_| wanted != Wanted::Text);
    let text_type = find(types, TEXT_TYPES).filter(|_| wanted != Wanted::FilesOrPicture);
    let picture_type = find(types, PICTURE_TYPES).filter(|_| wanted != Wanted::Text);

    let is_from_page = picture_type.is_some() && find(types, &[HTML]).is_some();
    if let Some(list_type) = list_type.filter(|_| !is_from_page) {
        let files = uri_list::local_files(&offer.read(list_type)?);
        if !files.is_empty() {
            return Ok(Reply::PastedFiles(files));
        }
    }

    let text = match text_type {
        Some(text_type) => offer.read_text(text_type)?,
        None => String::new(),
    };
    let is_picture_address = is_address(&text) && find(types, DOCUMENT_TYPES).is_none();
    if let Some(picture_type) = picture_type.filter(|_| text.is_empty() || is_picture_address) {
        let picture = offer.read(picture_type)?;
        if !picture.is_empty() {
            return Ok(Reply::PastedPicture(picture));
        }
    }
    if text.is_empty() { Err(Error::Empty) } else { Ok(Reply::Pasted(text)) }
}

/// Returns the type under which a drag is accepted, if it may hold files or a picture.
#[cfg(target_os = "linux")]
pub fn droppable_type(types: &[String]) -> Option<&str> {
    find(types, &[URI_LIST]).or_else(|| find(types, PICTURE_TYPES))
}

/// Returns the first of `candidates` that is among `types`, as it is spelled there.
fn find<'a>(types: &'a [String], candidates: &[&str]) -> Option<&'a str> {
    let offered = |candidate: &&str| types.iter().find(|name| name.eq_ignore_ascii_case(candidate));
    candidates.iter().find_map(offered).map(String::as_str)
}

/// Returns whether a text is one URL and nothing else.
fn is_address(text: &str) -> bool {
    let text = text.trim();
    ADDRESS_SCHEMES.iter().any(|scheme| text.starts_with(scheme)) && !text.contains(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PNG: (&str, &str) = ("image/png", "PNG");
    const PAGE: (&str, &str) = ("text/html", "<b>");

    impl Offer for &[(&str, &str)] {
        fn read(&mut self, mime_type: &str) -> Result<Vec<u8>, Error> {
            self.read_text(mime_type).map(String::into_bytes)
        }

        fn read_text(&mut self, mime_type: &str) -> Result<String, Error> {
            Ok(self.iter().find(|(name, _)| *name == mime_type).unwrap().1.to_owned())
        }
    }

    fn chosen(wanted: Wanted, mut forms: &[(&str, &str)]) -> Result<Reply, Error> {
        let types: Vec<_> = forms.iter().map(|(name, _)| name.to_string()).collect();
        choose(&types, wanted, &mut forms)
    }

    fn pasted(forms: &[(&str, &str)]) -> Reply {
        chosen(Wanted::Anything, forms).unwrap()
    }

    #[test]
    fn a_file_managers_copy_gives_the_files() {
        let forms = [("UTF8_STRING", "/a.png"), PNG, (URI_LIST, "file:///a.png\r\n")];
        assert_eq!(pasted(&forms), Reply::PastedFiles(vec!["/a.png".into()]));
    }

    #[test]
    fn a_browsers_copied_image_gives_the_picture() {
        let picture = Reply::PastedPicture("PNG".into());
        assert_eq!(pasted(&[PAGE, ("image/jpeg", "JPEG"), PNG]), picture);
        for address in ["", "https://example.org/a.png\r\n", "data:image/png;base64,AA==", "file:///a.png"] {
            assert_eq!(pasted(&[PAGE, ("text/plain", address), (URI_LIST, address), PNG]), picture, "{address}");
        }
    }

    #[test]
    fn spreadsheet_cells_give_their_text_even_if_that_is_a_link() {
        for cells in ["1\t2\n", "https://example.org\t2\n"] {
            assert_eq!(pasted(&[PNG, PAGE, ("UTF8_STRING", cells)]), Reply::Pasted(cells.into()));
        }
        let link = "https://example.org\n";
        assert_eq!(pasted(&[PNG, PAGE, ("text/rtf", "{}"), ("UTF8_STRING", link)]), Reply::Pasted(link.into()));
    }

    #[test]
    fn a_link_without_a_picture_is_text() {
        let link = "https://example.org";
        assert_eq!(pasted(&[(URI_LIST, link), ("text/plain;charset=UTF-8", link)]), Reply::Pasted(link.into()));
        assert_eq!(pasted(&[("image/png", ""), ("text/plain", link)]), Reply::Pasted(link.into()));
    }

    #[test]
    fn only_wanted_and_known_forms_count() {
        let text = ("text/plain", "words");
        assert_eq!(chosen(Wanted::Text, &[(URI_LIST, "file:///a"), text]), Ok(Reply::Pasted("words".into())));
        assert_eq!(chosen(Wanted::Text, &[PNG]), Err(Error::Empty));
        assert_eq!(chosen(Wanted::FilesOrPicture, &[text, PNG]), Ok(Reply::PastedPicture("PNG".into())));
        assert_eq!(chosen(Wanted::Anything, &[("image/tiff", "TIFF"), ("text/plain", "")]), Err(Error::Empty));
    }
}
