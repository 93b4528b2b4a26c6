//! The pictures of an entry: what it has attached, and the workspace's pictures that its Markdown links.

use url::Url;

use super::blocks::MARGIN;
use crate::picture::{Size, has_picture_name};
use crate::protocol::{Attachment, Body, Entry, Part, ReplyState};
use crate::text::line::Line;
use crate::text::markdown::linked_pictures;
use crate::ui::pictures::{Files, Thumbnail, Thumbnails, Viewable};

const ATTACHMENT_ROWS: usize = 8;
const LINKED_PICTURE_ROWS: usize = 20;
/// Each of a text's pictures is read to learn its size, so their number is bounded.
const MAX_LINKS: usize = 100;

/// A link to a picture in the workspace.
pub struct PictureLink {
    pub path: String,
    /// The last byte of the link in the text.
    byte: usize,
}

/// Returns the links of a finished reply. `document` is the file that it is the text of, if it is one's.
pub fn links_in(body: &Body, document: Option<&str>) -> Vec<PictureLink> {
    let Body::Reply(reply) = body else { return Vec::new() };
    if reply.state == ReplyState::Receiving {
        return Vec::new();
    }
    let links = linked_pictures(&reply.text).into_iter().filter_map(|link| {
        Some(PictureLink { path: path_of(&link.target, document)?, byte: link.source.end.saturating_sub(1) })
    });
    links.take(MAX_LINKS).collect()
}

/// Returns the path that a link leads to, or `None` if that is on another machine or no picture's.
fn path_of(target: &str, document: Option<&str>) -> Option<String> {
    const ROOT: &str = "/\u{1}/";
    // A link starts from a file's folder, so this stands for a file at the top.
    const AT_THE_TOP: &str = "reply";
    // In a document, as on GitHub, a leading slash stands for the top of the project.
    let (base, target) = match (document, target.strip_prefix('/')) {
        (Some(_), Some(rest)) if !rest.starts_with('/') => (AT_THE_TOP, rest),
        _ => (document.unwrap_or(AT_THE_TOP), target),
    };
    let url =
        Url::from_file_path(format!("{ROOT}{base}")).ok()?.join(target).ok().filter(|url| url.scheme() == "file")?;
    let path = url.to_file_path().ok()?.into_os_string().into_string().ok().filter(|path| has_picture_name(path))?;
    match path.strip_prefix(ROOT) {
        Some(relative) => Some(relative.to_owned()),
        // The agent refuses an absolute path that is outside the workspace.
        None => (!target.starts_with('.')).then_some(path),
    }
}

/// A block's rows with empty ones put between them, and the thumbnails that go there.
pub struct Illustrated {
    pub rows: Vec<Line>,
    /// The thumbnails with the index of their first row, in order.
    bands: Vec<(usize, Thumbnails)>,
    /// The cells that the thumbnails are indented by, besides the block's own indent.
    pub indent: usize,
}

/// What the place and the size of an entry's pictures depend on.
pub struct Sources<'a> {
    pub entry: &'a Entry,
    pub links: &'a [PictureLink],
    pub files: &'a Files,
    pub cells: usize,
    pub cell: Size,
}

impl Illustrated {
    /// Returns the rows of one of an entry's parts with its pictures, or `None` if it has none.
    pub fn new(part: Part, rows: &[Line], sources: &Sources) -> Option<Self> {
        let Sources { entry, links, files, cells, cell } = sources;
        let indent = if part == Part::Outcome { MARGIN } else { 0 };
        let columns = cells.saturating_sub(MARGIN + indent);
        let mut groups: Vec<(usize, Vec<Thumbnail>)> = Vec::new();
        for link in links.iter().filter(|_| part == Part::Text) {
            let Some(Ok(viewable)) = files.get(&link.path) else { continue };
            let holder = rows.partition_point(|row| row.anchor <= link.byte);
            let after = holder + rows[holder..].iter().take_while(|row| row.continues.is_some()).count();
            let thumbnail = Thumbnail { viewable: viewable.clone(), caption: String::new() };
            match groups.last_mut() {
                Some((row, group)) if *row >= after => group.push(thumbnail),
                _ => groups.push((after, vec![thumbnail])),
            }
        }
        let mut max_rows = LINKED_PICTURE_ROWS;
        if matches!(part, Part::Text | Part::Outcome) && !entry.attachments.is_empty() {
            let thumbnail = |attachment: &Attachment| Viewable::attached(attachment.clone()).into();
            groups = vec![(rows.len(), entry.attachments.iter().map(thumbnail).collect())];
            max_rows = ATTACHMENT_ROWS;
        }
        if groups.is_empty() {
            return None;
        }

        let mut illustrated = Self { rows: Vec::new(), bands: Vec::new(), indent };
        let mut copied = 0;
        for (after, group) in groups {
            illustrated.rows.extend_from_slice(&rows[std::mem::replace(&mut copied, after)..after]);
            let thumbnails = Thumbnails::new(group, columns, [columns, max_rows], *cell);
            // As rows that go on from the one above, they add no lines to a copy.
            let gap = Line { continues: Some(0), ..Line::at(illustrated.rows.last().map_or(0, |row| row.anchor)) };
            let start = illustrated.rows.len();
            illustrated.rows.resize(start + thumbnails.height(), gap);
            illustrated.bands.push((start, thumbnails));
        }
        illustrated.rows.extend_from_slice(&rows[copied..]);
        Some(illustrated)
    }

    pub fn thumbnails(&self) -> impl Iterator<Item = &Thumbnails> {
        self.bands.iter().map(|(_, thumbnails)| thumbnails)
    }

    /// Returns the thumbnails that a row is part of, and which of their rows it is.
    pub fn thumbnails_at(&self, row: usize) -> Option<(&Thumbnails, usize)> {
        let (start, thumbnails) = self.bands.iter().rfind(|(start, _)| *start <= row)?;
        (row - start < thumbnails.height()).then_some((thumbnails, row - start))
    }
}

#[cfg(test)]
mod tests {
    use super::path_of;

    #[test]
    fn a_link_leads_to_a_file_or_nowhere() {
        for (target, document, expected) in [
            ("img/a%20b.PNG?raw=true#x", Some("docs/x.md"), Some("docs/img/a b.PNG")),
            ("../a.png", Some("docs/x.md"), Some("a.png")),
            ("/a.png", Some("docs/x.md"), Some("a.png")),
            ("./图 1.jpg", None, Some("图 1.jpg")),
            ("/home/u/shop/a.png", None, Some("/home/u/shop/a.png")),
            ("file:///home/u/shop/a.png", None, Some("/home/u/shop/a.png")),
            ("../../a.png", Some("docs/x.md"), None),
            ("https://example.com/a.png", None, None),
            ("//example.com/a.png", Some("x.md"), None),
            ("data:image/png;base64,a.png", None, None),
            ("badge.svg", None, None),
        ] {
            assert_eq!(path_of(target, document).as_deref(), expected, "{target}");
        }
    }
}
