//! Reading the files that a user or a cloned repository supplies.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::workspace::files::encoding::{self, Encoding};
use crate::workspace::secrets::has_secret_name;

/// Reads up to `max_bytes` of a file, or returns `None` if nothing is there. With a `project`, no link may lead out of
/// it or to its secrets.
pub fn read(path: &Path, project: Option<&Path>, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    let real = match path.canonicalize() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            ensure!(!path.is_symlink(), "it is a link to nothing");
            return Ok(None);
        }
        real => real?,
    };
    if let Some(project) = project {
        ensure!(real.starts_with(project), "it links outside the project");
        let is_private = has_secret_name(&real) || real.strip_prefix(project)?.starts_with(".git");
        ensure!(!is_private, "it is, or links to, a file that may hold secrets");
    }
    ensure!(real.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(real)?.take(max_bytes as u64).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

pub fn text(bytes: &[u8]) -> String {
    encoding::text_of(bytes).replace("\r\n", "\n").replace('\r', "\n")
}

/// Returns what the user should know of a file whose bytes cannot all be read as text.
pub fn encoding_problem(bytes: &[u8]) -> Option<&'static str> {
    match encoding::decode(bytes).map(|decoded| decoded.encoding) {
        None => Some("is skipped: it is binary, or UTF-16 without a byte-order mark. Save it as UTF-8."),
        Some(Encoding::Unknown) => {
            Some(r"is not UTF-8, so the model gets some of its bytes as \xNN. Save it as UTF-8.")
        }
        Some(_) => None,
    }
}

/// Returns a file size that is enough for this much text, even in UTF-16 with CRLF and blank lines around it.
pub fn bytes_for(text_bytes: usize) -> usize {
    4 * text_bytes + (64 << 10)
}
