//! Reads files as attachments.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::files::encoding::decode;
use super::secrets::holds_secrets;
use super::{Workspace, WorkspacePath};
use crate::picture;
use crate::protocol::{Attachment, MAX_TEXT_BYTES};

/// Reads a file up to a little past the limit for a picture.
fn read_bounded(file: File) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(picture::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a picture or a text that the user has chosen, from anywhere. No model's request may lead here.
pub fn chosen_by_user(path: &Path) -> Result<Attachment> {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let cannot_read = || format!("Cannot read {}", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    ensure!(!metadata.is_dir(), "{name} is a folder, and only a file can be attached");
    ensure!(metadata.is_file(), "{name} is a pipe, socket or device, not a regular file");
    let bytes = File::open(path).and_then(read_bounded).with_context(cannot_read)?;
    if picture::media_type(&bytes).is_some() {
        return Attachment::picture(&name, &bytes).map_err(|error| anyhow!("{name} {error}"));
    }
    let decoded =
        decode(&bytes).with_context(|| format!("{name} is neither text nor a PNG, JPEG, WebP or GIF picture"))?;
    let text = decoded.without_mark();
    ensure!(text.len() <= MAX_TEXT_BYTES, "{name} is larger than {} MiB, the limit for a text", MAX_TEXT_BYTES >> 20);
    ensure!(!text.is_empty(), "{name} is empty");
    // A link with a harmless name may lead to a key.
    let is_secret = holds_secrets(path, &bytes) || path.canonicalize().is_ok_and(|real| holds_secrets(&real, &bytes));
    ensure!(!is_secret, "{name} usually holds secrets, so it is not attached. Paste what the model needs of it");
    Ok(Attachment::file(&name, text.replace("\r\n", "\n")))
}

impl Workspace {
    /// Returns a file's bytes if it is a picture, going by how it starts.
    pub fn picture_file(&self, path: &WorkspacePath) -> Result<Option<Vec<u8>>> {
        const SIGNATURE_BYTES: u64 = 16;
        let file = self.open(path)?.with_context(|| format!("{path} does not exist"))?;
        let mut start = Vec::new();
        (&file).take(SIGNATURE_BYTES).read_to_end(&mut start)?;
        if picture::media_type(&start).is_none() {
            return Ok(None);
        }
        Ok(Some([start, read_bounded(file)?].concat()))
    }
}
