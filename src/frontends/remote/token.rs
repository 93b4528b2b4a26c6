//! The secret that a server and its clients share.

use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::OFlags;

const MIN_TOKEN_LENGTH: usize = 32;
const MAX_TOKEN_LENGTH: usize = 4096;

/// A validated token, which admits a client and from which the TLS key is derived.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            // Opening a FIFO would wait for its writer.
            let opened =
                OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(file)?;
            let metadata = opened.metadata()?;
            ensure!(metadata.is_file(), "it is not a regular file");
            ensure!(metadata.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
            ensure!(metadata.mode() & 0o077 == 0, "others have access to it; chmod 600 ends that");
            ensure!(metadata.len() <= MAX_TOKEN_LENGTH as u64, "it has more than {MAX_TOKEN_LENGTH} bytes");
            let mut text = String::new();
            opened.take(MAX_TOKEN_LENGTH as u64).read_to_string(&mut text)?;
            let token = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._~-".contains(&byte);
            ensure!(
                token.len() >= MIN_TOKEN_LENGTH && token.bytes().all(is_allowed),
                "a token is one line of {MIN_TOKEN_LENGTH} or more of A-Z, a-z, 0-9, ., _, ~ and -"
            );
            Ok(Self(token.to_owned()))
        };
        read().with_context(|| format!("the token file {} cannot be used", file.display()))
    }

    /// Writes a new random token to `file`. A file that exists is left alone, since clients may depend on it.
    pub fn create(file: &Path) -> Result<()> {
        let create = || {
            ensure!(
                file.symlink_metadata().is_err(),
                "it exists, and clients may depend on it. To replace the token, delete the file first"
            );
            let mut bytes = [0u8; 32];
            getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("there is no randomness: {error}"))?;
            let text: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let mut new = OpenOptions::new().write(true).create_new(true).mode(0o600).open(file)?;
            anyhow::Ok(writeln!(new, "{text}")?)
        };
        create().with_context(|| format!("cannot create {}", file.display()))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    pub(super) fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Returns whether an `Authorization` header holds the token. Hashes compare in constant time, and have one length
    /// whatever was sent.
    pub(super) fn admits(&self, header: &[u8]) -> bool {
        blake3::hash(header) == blake3::hash(self.header().as_bytes())
    }
}
