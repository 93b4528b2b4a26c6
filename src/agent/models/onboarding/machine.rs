//! What this machine has: Ollama, and ways to install it.

use std::path::{Path, PathBuf};

use crate::config::{Host, Settings};
use crate::workspace::process::find_program;

/// Returns whether an Ollama started here would answer at `host`.
pub fn can_serve(host: &Host) -> bool {
    host.is_loopback() && !host.uses_tls() && host.path().is_empty()
}

/// Returns the folder in which conda and its kin are told to install Ollama.
fn own_prefix(settings: &Settings) -> Option<PathBuf> {
    std::path::absolute(settings.home.as_ref()?.join("ollama")).ok()
}

/// Finds the Ollama program. It looks beyond `PATH`, where a fresh installation need not be.
pub fn ollama(settings: &Settings) -> Option<PathBuf> {
    let in_home = [".pixi/bin", ".nix-profile/bin"]
        .into_iter()
        .filter_map(|folder| Some(settings.users_home.as_ref()?.join(folder)));
    let in_system =
        ["/snap/bin", "/opt/homebrew/bin", "/Applications/Ollama.app/Contents/Resources"].map(PathBuf::from);
    let folders = own_prefix(settings).map(|prefix| prefix.join("bin")).into_iter().chain(in_home).chain(in_system);
    find_program("ollama").or_else(|| folders.map(|folder| folder.join("ollama")).find(|program| program.is_file()))
}

/// Returns the command that starts Ollama's system service, if there is one. The service has models of its own.
pub fn service() -> Option<String> {
    let has_unit =
        ["/etc", "/usr/lib"].iter().any(|root| Path::new(root).join("systemd/system/ollama.service").exists());
    (has_unit && find_program("systemctl").is_some()).then(|| "systemctl start ollama".to_owned())
}

/// A package manager, and the command line with which it installs Ollama.
pub struct Installer {
    pub name: &'static str,
    pub line: String,
}

/// Returns the installers that this machine has.
pub fn installers(settings: &Settings) -> Vec<Installer> {
    // A command has no terminal to type a password in, but pkexec asks through the desktop.
    let as_root = |line: &str| match find_program("pkexec") {
        _ if rustix::process::geteuid().is_root() => Some(line.to_owned()),
        Some(_) => Some(format!("pkexec {line}")),
        None => Some(format!("sudo {line}")),
    };
    let conda = |name: &str| {
        let prefix = own_prefix(settings)?;
        Some(format!("{name} create -y -p {} -c conda-forge ollama", shlex::try_quote(prefix.to_str()?).ok()?))
    };
    let all = [
        ("brew", Some("brew install ollama".to_owned())),
        ("pacman", as_root("pacman -S --needed --noconfirm ollama")),
        ("dnf", as_root("dnf install -y ollama")),
        ("zypper", as_root("zypper --non-interactive install ollama")),
        ("apk", as_root("apk add ollama")),
        ("snap", as_root("snap install ollama")),
        (
            "nix",
            Some("nix --extra-experimental-features 'nix-command flakes' profile install nixpkgs#ollama".to_owned()),
        ),
        ("pixi", Some("pixi global install ollama".to_owned())),
        ("micromamba", conda("micromamba")),
        ("mamba", conda("mamba")),
        ("conda", conda("conda")),
        // This is Ollama's own installer, and the only way on a bare Debian.
        (
            "curl",
            as_root("sh -c 'curl -fsSL https://ollama.com/install.sh | sh'").filter(|_| cfg!(target_os = "linux")),
        ),
    ];
    all.into_iter()
        .filter_map(|(name, line)| find_program(name).and(line).map(|line| Installer { name, line }))
        .collect()
}
