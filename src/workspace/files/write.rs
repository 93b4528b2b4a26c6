//! Atomic writes. Like reads, they go from folder to folder without following a link.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{AtFlags, Mode, OFlags, fchmod, openat, renameat, symlinkat, unlinkat};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use xattr::FileExt;

use super::read::{NO_LINKS, attributes, is_kept_by_macos};
use crate::workspace::{FileContents, Workspace, WorkspacePath};

/// New content that lies complete beside its file. Dropping it removes it.
pub(crate) struct Staged<'a> {
    workspace: &'a Workspace,
    path: &'a WorkspacePath,
    scratch: Option<String>,
}

impl Staged<'_> {
    pub fn install(mut self) -> io::Result<()> {
        let (folder, name) = self.workspace.open_parent(self.path, false)?;
        renameat(&folder, self.scratch.as_deref().unwrap_or_default(), &folder, name)?;
        self.scratch = None;
        Ok(())
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if let Some(scratch) = &self.scratch
            && let Ok((folder, _)) = self.workspace.open_parent(self.path, false)
        {
            // Whatever has led here is the error to report.
            let _ = unlinkat(folder, scratch, AtFlags::empty());
        }
    }
}

impl Workspace {
    /// Writes `content` to a temporary file beside `path`, and makes the file's folders if need be.
    pub(crate) fn stage<'a>(&'a self, path: &'a WorkspacePath, content: &FileContents) -> io::Result<Staged<'a>> {
        static SCRATCH_FILES: AtomicU64 = AtomicU64::new(0);
        let scratch = format!(".zcoder-{}-{}.tmp", std::process::id(), SCRATCH_FILES.fetch_add(1, Ordering::Relaxed));
        // The new file is private until it has the mode of the file that it replaces.
        let mode = Mode::from_raw_mode(if content.mode.is_some() { 0o600 } else { 0o666 });
        let file = openat(
            self.open_parent(path, true)?.0,
            &scratch,
            OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINKS,
            mode,
        )?;
        let staged = Staged { workspace: self, path, scratch: Some(scratch) };
        fill(file.into(), content).map(|()| staged)
    }

    /// Makes `path` hold `content`, or removes it.
    pub(crate) fn put(&self, path: &WorkspacePath, content: Option<&FileContents>) -> io::Result<()> {
        match content {
            Some(content) => self.stage(path, content)?.install(),
            None => {
                self.open_parent(path, false).and_then(|(folder, name)| Ok(unlinkat(folder, name, AtFlags::empty())?))
            }
        }
    }

    /// Removes what dead processes have left of their writes beside `path`.
    pub(crate) fn remove_abandoned_scratch(&self, path: &WorkspacePath) {
        let folder = path.parent();
        for entry in self.absolute(&folder).read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner = name
                .to_str()
                .and_then(|name| name.strip_prefix(".zcoder-")?.strip_suffix(".tmp")?.split_once('-')?.0.parse().ok());
            if owner.and_then(Pid::from_raw).is_some_and(|owner| test_kill_process(owner) == Err(Errno::SRCH)) {
                // A file that stays does no harm.
                let _ = self.put(&folder.child(&name), None);
            }
        }
    }

    /// Makes a symbolic link. Nothing may be at `path`.
    pub(crate) fn put_link(&self, path: &WorkspacePath, target: &[u8]) -> io::Result<()> {
        let (folder, name) = self.open_parent(path, true)?;
        Ok(symlinkat(target, folder, name)?)
    }

    /// Makes the folder if need be, and sets its mode.
    pub(crate) fn put_folder(&self, path: &WorkspacePath, mode: u16) -> io::Result<()> {
        let any_child = path.child("child".as_ref());
        #[cfg_attr(target_os = "macos", expect(clippy::useless_conversion, reason = "a mode has 16 bits only there"))]
        let mode = Mode::from_raw_mode(mode.into());
        Ok(fchmod(self.open_parent(&any_child, true)?.0, mode)?)
    }

    pub(crate) fn remove_folder(&self, path: &WorkspacePath) -> io::Result<()> {
        let (folder, name) = self.open_parent(path, false)?;
        Ok(unlinkat(folder, name, AtFlags::REMOVEDIR)?)
    }
}

fn fill(mut file: File, content: &FileContents) -> io::Result<()> {
    file.write_all(&content.bytes)?;
    if let Some(origin) = &content.origin {
        let metadata = file.metadata()?;
        let lost = |what: &str, error| io::Error::other(format!("its {what} cannot be kept: {error}"));
        if origin.owner != (metadata.uid(), metadata.gid()) {
            std::os::unix::fs::fchown(&file, Some(origin.owner.0), Some(origin.owner.1))
                .map_err(|error| lost("owner", error))?;
        }
        // A new file inherits its folder's access list, which the old one need not have had.
        let inherited = attributes(&file)?;
        let access_list = OsStr::new("system.posix_acl_access");
        if inherited.contains_key(access_list) && !origin.attributes.contains_key(access_list) {
            file.remove_xattr(access_list).map_err(|error| lost("access list", error))?;
        }
        for (name, value) in origin.attributes.iter().filter(|(name, value)| inherited.get(*name) != Some(value)) {
            if let Err(error) = file.set_xattr(name, value)
                && !is_kept_by_macos(name)
            {
                return Err(lost(&format!("attribute {}", name.display()), error));
            }
        }
    }
    if let Some(mode) = content.mode {
        file.set_permissions(std::fs::Permissions::from_mode(mode))?;
    }
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::files::read::Origin;

    /// Linux refuses every attribute whose name is not in one of its own namespaces.
    #[test]
    #[cfg(target_os = "linux")]
    fn only_a_note_of_macos_may_be_left_behind() {
        let write_with = |name: &str| {
            let file = tempfile::tempfile().unwrap();
            let metadata = file.metadata().unwrap();
            let attributes = [(name.into(), b"value".to_vec())].into();
            let origin = Some(Origin { owner: (metadata.uid(), metadata.gid()), attributes, hard_linked: false });
            fill(file, &FileContents { bytes: Vec::new(), mode: None, origin }).is_ok()
        };
        assert!(write_with("com.apple.provenance"));
        assert!(!write_with("com.apple.ResourceFork"));
        assert!(!write_with("org.example.tag"));
    }
}
