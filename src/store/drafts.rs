//! Unsent drafts. Each window of a workspace holds one numbered file, and a new window takes over
//! the latest that was left behind. The drafts of sessions that are out of view have a file each. A
//! draft's attachments are in a second file beside it.

use std::cmp::Reverse;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::private::{self, LockFile};
use crate::protocol::{Attachment, SessionId, WithContent};
use crate::util::lock_folder;

const MAX_WINDOWS: usize = 64;
const FOLDER: &str = "drafts";
const ATTACHMENTS: &str = "attachments";
/// The name of the parked draft that belongs to no saved session.
const NEW_SESSION: &str = "new";

fn workspace_key(workspace: &Path) -> String {
    blake3::hash(workspace.as_os_str().as_encoded_bytes()).to_hex()[..16].to_owned()
}

/// The file in which one window keeps its unsent text, locked against other windows.
pub struct Draft {
    file: PathBuf,
    _lock: LockFile,
}

impl Draft {
    pub fn adopt(home: &Path, workspace: &Path) -> io::Result<Self> {
        let folder = home.join(FOLDER);
        let key = workspace_key(workspace);
        let mut files: Vec<_> = (1..=MAX_WINDOWS).map(|number| format!("{key}-{number}")).collect();
        files.sort_by_cached_key(|name| {
            Reverse(folder.join(name).with_extension("txt").metadata().and_then(|file| file.modified()).ok())
        });
        for name in files {
            if let Some(lock) = private::try_lock(&folder, &format!("{name}.lock"))? {
                return Ok(Self { file: folder.join(name).with_extension("txt"), _lock: lock });
            }
        }
        Err(io::Error::other(format!("{MAX_WINDOWS} other windows have this workspace open")))
    }

    pub fn load(&self) -> io::Result<String> {
        private::read(&self.file)
    }

    pub fn save(&self, text: &str) -> io::Result<()> {
        write_draft(&self.file, text)
    }

    pub fn load_attachments(&self) -> io::Result<Vec<Attachment>> {
        read_attachments(&self.file)
    }

    pub fn save_attachments(&self, attachments: Vec<Attachment>) -> io::Result<()> {
        write_attachments(&self.file, attachments)
    }
}

fn read_attachments(draft: &Path) -> io::Result<Vec<Attachment>> {
    let json = private::read(&draft.with_extension(ATTACHMENTS))?;
    json.lines().map(|line| Ok(serde_json::from_str::<WithContent>(line)?.0)).collect()
}

fn write_attachments(draft: &Path, attachments: Vec<Attachment>) -> io::Result<()> {
    let line = |attachment| serde_json::to_string(&WithContent(attachment)).map(|json| json + "\n");
    write(&draft.with_extension(ATTACHMENTS), &attachments.into_iter().map(line).collect::<Result<String, _>>()?)
}

/// Saves a draft's text. An empty draft has no files.
fn write_draft(file: &Path, text: &str) -> io::Result<()> {
    if text.is_empty() {
        write_attachments(file, Vec::new())?;
    }
    write(file, text)
}

/// Replaces a file, or removes it if the text is empty.
fn write(file: &Path, text: &str) -> io::Result<()> {
    if !text.is_empty() {
        return private::replace(file, text);
    }
    match std::fs::remove_file(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        removed => removed,
    }
}

/// The drafts of a workspace's sessions that no window shows. `None` stands for the new session.
pub struct ParkedDrafts(PathBuf);

impl ParkedDrafts {
    pub fn new(home: &Path, workspace: &Path) -> Self {
        Self(home.join(FOLDER).join(workspace_key(workspace)))
    }

    pub fn load(&self) -> io::Result<Vec<(Option<SessionId>, String)>> {
        let mut drafts = Vec::new();
        for entry in self.0.read_dir().into_iter().flatten() {
            let file = entry?.path();
            if let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".txt")) {
                drafts.push(((name != NEW_SESSION).then(|| SessionId(name.to_owned())), private::read(&file)?));
            }
        }
        Ok(drafts)
    }

    pub fn save(&self, session: Option<&SessionId>, text: &str) -> io::Result<()> {
        let _lock = (!text.is_empty()).then(|| lock_folder(&self.0)).transpose()?;
        write_draft(&self.file(session), text)
    }

    pub fn load_attachments(&self, session: Option<&SessionId>) -> io::Result<Vec<Attachment>> {
        read_attachments(&self.file(session))
    }

    pub fn save_attachments(&self, session: Option<&SessionId>, attachments: Vec<Attachment>) -> io::Result<()> {
        let _lock = (!attachments.is_empty()).then(|| lock_folder(&self.0)).transpose()?;
        write_attachments(&self.file(session), attachments)
    }

    fn file(&self, session: Option<&SessionId>) -> PathBuf {
        let name = session.map_or(NEW_SESSION.to_owned(), private::file_name_of);
        self.0.join(format!("{name}.txt"))
    }
}
