//! What makes the binary known to a desktop and a shell: the launcher, completions and the manual page.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Command};
use clap_complete::Shell;

use super::app_bundle;
use crate::config::Settings;
use crate::frontends::headless;
use crate::window::services::APPLICATION;

const ICON: &str = include_str!("../../assets/zcoder-gui.svg");
const NO_USERS_HOME: &str = "there is no home folder; set HOME";

pub fn commands() -> [Command; 3] {
    let shell = Arg::new("shell").value_name("SHELL").required(true).value_parser(clap::value_parser!(Shell));
    [
        Command::new("install-desktop").about("Add the launcher and its icon to your desktop"),
        Command::new("completions").about("Print a shell's completions").arg(shell),
        Command::new("man").about("Print the manual page"),
    ]
}

pub fn completions(flags: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        *flags.get_one::<Shell>("shell").context("no shell")?,
        &mut super::command(),
        APPLICATION,
        &mut script,
    );
    super::print(&String::from_utf8(script)?)
}

pub fn manual() -> Result<()> {
    let mut page = Vec::new();
    clap_mangen::Man::new(super::command()).render(&mut page)?;
    super::print(&String::from_utf8(page)?)
}

pub fn desktop(settings: &Settings) -> Result<()> {
    // The launcher has to find the same recent projects, before any shell has run.
    let variables = settings.storage_variables.iter().map(|(name, path)| Ok((*name, text(path)?)));
    let variables = variables.collect::<Result<Vec<_>>>()?;
    let program = std::env::current_exe()?;
    if cfg!(target_os = "macos") {
        let folder = settings.users_home.as_ref().context(NO_USERS_HOME)?.join("Applications");
        let bundle = app_bundle::write(&folder, &program, &variables)
            .with_context(|| format!("cannot write the application to {}", folder.display()))?;
        headless::report(&format!("Wrote {}", bundle.display()));
        return Ok(());
    }
    let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = named.or_else(|| Some(settings.users_home.as_ref()?.join(".local/share"))).context(NO_USERS_HOME)?;
    let mut words: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if !words.is_empty() {
        words.insert(0, "env".to_owned());
    }
    words.extend([text(&program)?, "--desktop".to_owned()]);
    let entry = format!(
        "[Desktop Entry]\nType=Application\nName={APPLICATION}\nGenericName=Coding agent\nComment={}\nExec={}\nIcon={APPLICATION}\n\
         Terminal=false\nCategories=Development;\nStartupNotify=true\nStartupWMClass={APPLICATION}\n",
        env!("CARGO_PKG_DESCRIPTION"),
        words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
    );
    for (folder, ending, content) in
        [("applications", "desktop", entry.as_str()), ("icons/hicolor/scalable/apps", "svg", ICON)]
    {
        let file = data.join(folder).join(APPLICATION).with_extension(ending);
        let written = std::fs::create_dir_all(data.join(folder)).and_then(|()| std::fs::write(&file, content));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        headless::report(&format!("Wrote {}", file.display()));
    }
    Ok(())
}

fn text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{path:?} cannot stand in a launcher"))
}

/// Quotes an argument of `Exec`, which is escaped twice: for its quotes, and as a value of the file.
fn quoted(word: &str) -> String {
    if word.chars().all(|letter| letter.is_alphanumeric() || "/-_.=+".contains(letter)) {
        return word.to_owned();
    }
    let inner =
        word.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`").replace('$', "\\$").replace('%', "%%");
    format!("\"{}\"", inner.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t"))
}
