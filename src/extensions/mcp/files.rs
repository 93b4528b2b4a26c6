//! The user's `mcp.json`, and the project's `.mcp.json`, which counts only while its exact bytes are trusted.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::definition::{Definition, Scope, mistake};
use crate::config::{NO_HOME, Settings};
use crate::extensions::files;
use crate::util::create_private_folder;
use crate::workspace::git::{folders_up_to_root, project_root};

const PROJECT_FILE: &str = ".mcp.json";
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_SERVERS: usize = 64;
pub const TRUST_CAUTION: &str = "These servers will start unasked, with all your rights and any variable that they name. The trust lasts until this file changes, whatever becomes of the programs that it runs.";

/// A file of server definitions as it was at one moment, so that what is trusted is what was shown and what is run.
pub struct File {
    pub path: PathBuf,
    scope: Scope,
    bytes: Option<Vec<u8>>,
    home: Option<PathBuf>,
}

/// The servers that are defined, and the problems met in reading their definitions.
#[derive(Default)]
pub struct Configured {
    /// The definitions, sorted by name.
    pub servers: Vec<Definition>,
    pub problems: Vec<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with mcpServers")]
struct FileJson<'a> {
    #[serde(rename = "mcpServers", borrow)]
    servers: BTreeMap<String, &'a RawValue>,
}

pub fn load(settings: &Settings) -> Configured {
    let mut servers = BTreeMap::new();
    let mut problems = Vec::new();
    for scope in settings.home.iter().map(|_| Scope::User).chain([Scope::Project]) {
        match File::read(settings, scope).and_then(|file| Ok((file.parse()?, file))) {
            Ok((own, file)) if scope == Scope::User || file.is_trusted() => {
                servers.extend(own.servers.into_iter().map(|server| (server.name.clone(), server)));
                problems.extend(own.problems);
            }
            Ok((own, _)) if own.servers.is_empty() => problems.extend(own.problems),
            Ok(_) => problems.push("The project's .mcp.json is not trusted as it stands, so its servers are left out. Review it with /trust, or `zcoder-gui trust`.".to_owned()),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    let forwarded = settings.extensions.forwarded.iter().cloned().map(Definition::forwarded);
    servers.extend(forwarded.map(|server| (server.name.clone(), server)));
    Configured { servers: servers.into_values().collect(), problems }
}

/// Revokes the trust in the project's file, even if that is gone or cannot be read. Returns `false` if there was
/// nothing to revoke.
pub fn untrust(settings: &Settings) -> Result<bool> {
    let start = heading(&project_file(settings));
    let mut was_trusted = false;
    for record in records(settings.home.as_deref()) {
        if fs::read(&record).is_ok_and(|bytes| bytes.starts_with(&start)) {
            fs::remove_file(&record).with_context(|| format!("cannot remove {}", record.display()))?;
            was_trusted = true;
        }
    }
    Ok(was_trusted)
}

/// Returns the nearest `.mcp.json` from the workspace up to the project's root, or else where the workspace's would be.
pub fn project_file(settings: &Settings) -> PathBuf {
    let mut files = folders_up_to_root(&settings.workspace).map(|folder| folder.join(PROJECT_FILE));
    files.find(|file| file.symlink_metadata().is_ok()).unwrap_or_else(|| settings.workspace.join(PROJECT_FILE))
}

fn heading(path: &Path) -> Vec<u8> {
    [path.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

fn records(home: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let entries = home.and_then(|home| home.join("trusted-mcp").read_dir().ok()).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "trust") && path.is_file())
}

/// Replaces a file atomically. It keeps its mode and any link to it; a new one is private, as it may hold keys.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let real = path.canonicalize().unwrap_or(path.to_owned());
        let folder = real.parent().context("it has no folder")?;
        create_private_folder(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(bytes)?;
        real.metadata().map_or(Ok(()), |old| new.as_file().set_permissions(old.permissions()))?;
        new.as_file().sync_data()?;
        anyhow::Ok(new.persist(real).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl File {
    pub fn read(settings: &Settings, scope: Scope) -> Result<Self> {
        let (path, project) = match scope {
            Scope::User | Scope::Editor => (settings.home.as_ref().context(NO_HOME)?.join("mcp.json"), None),
            Scope::Project => (project_file(settings), Some(project_root(&settings.workspace))),
        };
        let bytes = files::read(&path, project, MAX_FILE_BYTES + 1).with_context(|| path.display().to_string())?;
        ensure!(
            bytes.as_ref().map_or(0, Vec::len) <= MAX_FILE_BYTES,
            "{}: it is larger than {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        );
        Ok(Self { path, scope, bytes, home: settings.home.clone() })
    }

    fn text(&self) -> String {
        let text = files::text(self.bytes.as_deref().unwrap_or_default());
        if ["", "{}"].contains(&text.trim()) { json!({"mcpServers": {}}).to_string() } else { text }
    }

    /// Parses the file's definitions. A mistake in one server costs only that server.
    pub fn parse(&self) -> Result<Configured> {
        let text = self.text();
        let place = self.path.display();
        let mut configured = Configured::default();
        let top: FileJson = serde_json::from_str(&text)
            .map_err(mistake)
            .map_err(|(line, problem)| anyhow!("{place}:{line}: {problem}"))?;
        ensure!(top.servers.len() <= MAX_SERVERS, "{place}: it has more than {MAX_SERVERS} servers");
        for (name, json) in top.servers {
            match Definition::parse(&name, json.get(), self.scope) {
                Ok(server) => configured.servers.push(server),
                Err((line, problem)) => {
                    let before = text[..json.get().as_ptr().addr() - text.as_ptr().addr()].matches('\n').count();
                    configured
                        .problems
                        .push(format!("{place}:{}: {problem}. The server {name:?} is skipped.", before + line));
                }
            }
        }
        Ok(configured)
    }

    /// Returns, as JSON, the servers that trusting the file would let run.
    pub fn review(&self) -> Result<String> {
        ensure!(self.bytes.is_some(), "there is no {}", self.path.display());
        let Configured { servers, problems } = self.parse()?;
        ensure!(
            !servers.is_empty(),
            "{}",
            problems.first().map_or("the project's .mcp.json has no servers", String::as_str)
        );
        Ok(format!("{:#}", Value::from_iter(servers.into_iter().map(|server| (server.name, server.source)))))
    }

    fn record(&self) -> Vec<u8> {
        [&heading(&self.path), self.bytes.as_deref().unwrap_or_default()].concat()
    }

    pub fn is_trusted(&self) -> bool {
        let record = self.record();
        self.bytes.is_some()
            && records(self.home.as_deref()).any(|file| fs::read(file).is_ok_and(|bytes| bytes == record))
    }

    pub fn trust(&self) -> Result<()> {
        let folder = self.home.as_ref().context(NO_HOME)?.join("trusted-mcp");
        replace(&folder.join(format!("{}.trust", &blake3::hash(&heading(&self.path)).to_hex()[..32])), &self.record())
    }

    pub fn has(&self, name: &str) -> bool {
        serde_json::from_str::<FileJson>(&self.text()).is_ok_and(|top| top.servers.contains_key(name))
    }

    /// Changes the file's servers and saves it. A project's file stays trusted if it was, and a new one becomes so, but
    /// an untrusted one does not.
    pub fn edit(mut self, change: impl FnOnce(&mut Map<String, Value>) -> Result<()>) -> Result<()> {
        self.parse()?;
        let keeps_trust = self.scope == Scope::Project && (self.bytes.is_none() || self.is_trusted());
        let mut all: Value = serde_json::from_str(&self.text())?;
        change(all.get_mut("mcpServers").and_then(Value::as_object_mut).context("mcpServers is not an object")?)?;
        let bytes = self.bytes.insert(format!("{all:#}\n").into_bytes());
        replace(&self.path, bytes)?;
        if keeps_trust { self.trust() } else { Ok(()) }
    }
}
