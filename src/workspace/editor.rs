//! Opens a file or a text in the user's own editor.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Workspace;
use super::files::encoding::text_of;
use super::process::{Ending, environment, find_program, user_shell};
use crate::terminal::{Exit, Terminal};

const NO_EDITOR: &str = "No editor is set. Put one in config.toml, such as editor = \"code\"";
/// The first of these that is installed edits a draft, if the user has named none.
const USUAL_EDITORS: [&str; 3] = ["editor", "nano", "vi"];
/// An editor that runs longer than this has opened.
const START_TIMEOUT: Duration = Duration::from_secs(1);
#[rustfmt::skip]
const TERMINAL_EDITORS: [&str; 13] =
    ["vi", "vim", "nvim", "nano", "pico", "micro", "hx", "helix", "kak", "joe", "mg", "editor", "sensible-editor"];
/// The terminals that are tried, each with the words that come before a command.
const TERMINALS: [(&str, &[&str]); 8] = [
    ("xdg-terminal-exec", &[]),
    ("x-terminal-emulator", &["-e"]),
    ("gnome-terminal", &["--"]),
    ("konsole", &["-e"]),
    ("kitty", &[]),
    ("alacritty", &["-e"]),
    ("foot", &[]),
    ("xterm", &["-e"]),
];

fn variable(name: &str) -> Option<String> {
    environment::variable(name)?.into_string().ok().filter(|value| !value.trim().is_empty())
}

/// Returns the user's editor. `chosen` is the setting, which outranks the variables.
fn named_editor(chosen: Option<String>) -> Option<String> {
    chosen.or_else(|| variable("VISUAL")).or_else(|| variable("EDITOR"))
}

/// Runs the editor on a text in `terminal`, and returns the text as it was saved. As with Git, an editor that fails
/// changes nothing.
pub async fn edit_text(text: &str, chosen: Option<String>, folder: &Path, terminal: &Terminal) -> Result<String> {
    let installed = || USUAL_EDITORS.into_iter().find(|name| find_program(name).is_some()).map(str::to_owned);
    let editor = named_editor(chosen).or_else(installed).context(NO_EDITOR)?;
    // Editors leave backups beside a file, which go with the folder.
    let scratch =
        tempfile::Builder::new().prefix("zcoder-draft-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    let file = scratch.path().join("draft.md");
    std::fs::write(&file, text)?;
    let last_line = text.lines().count().max(1);
    let words = waiting(command_line(&editor, file.to_str().context("TMPDIR is not UTF-8")?, last_line)?);
    let program = &words[0];
    let mut command = environment::command(program);
    command.args(&words[1..]);
    let began = Instant::now();
    let ending =
        user_shell::run_program(command, terminal, folder).await.with_context(|| format!("Cannot run {program}"))?;
    // Closing the tab is no reason to lose what has been saved.
    let Exit { is_success, outcome } = ending.exit();
    ensure!(
        is_success || matches!(ending, Ending::Cancelled),
        "The draft is unchanged, since {program} ended with {outcome}"
    );
    let saved = text_of(&std::fs::read(&file).with_context(|| format!("{program} has left no file"))?);
    ensure!(
        saved != text || began.elapsed() > START_TIMEOUT || needs_terminal(&words),
        "{program} has returned at once. Give it its option to wait, as in editor = \"code --wait\" in config.toml"
    );
    // Most editors end the last line.
    let saved = saved.replace("\r\n", "\n");
    Ok(saved.strip_suffix('\n').filter(|_| !text.ends_with('\n')).unwrap_or(&saved).to_owned())
}

/// Adds the option with which an editor that has its own window waits until the file is closed.
fn waiting(mut words: Vec<String>) -> Vec<String> {
    let option = match program_name(&words[0]) {
        "code" | "code-insiders" | "codium" | "cursor" | "windsurf" | "zed" | "zeditor" | "subl" | "gedit" => "--wait",
        "idea" | "pycharm" | "clion" | "goland" | "rustrover" | "webstorm" => "--wait",
        "gnome-text-editor" => "--standalone",
        "kate" => "--block",
        "gvim" => "--nofork",
        _ => return words,
    };
    if !words.iter().any(|word| word == option) {
        words.insert(1, option.to_owned());
    }
    words
}

/// Starts the editor at a line of a file, and leaves it running.
pub async fn open(workspace: &Workspace, path: &str, line: usize, chosen: Option<String>) -> Result<()> {
    let editor = named_editor(chosen).context(NO_EDITOR)?;
    let file = workspace.absolute(&workspace.resolve(path)?);
    ensure!(file.is_file(), "{path} does not exist");
    let mut words = command_line(&editor, file.to_str().context("The file's path is not UTF-8")?, line)?;
    if needs_terminal(&words) {
        let installed = || TERMINALS.iter().map(|(name, _)| name.to_string()).find(|name| find_program(name).is_some());
        let terminal = variable("TERMINAL").or_else(installed);
        let terminal = terminal.with_context(|| format!("{} needs a terminal. Name one in TERMINAL", words[0]))?;
        let known = TERMINALS.iter().find(|(name, _)| *name == program_name(&terminal));
        let options = known.map_or(&["-e"][..], |(_, options)| options).iter().map(ToString::to_string);
        words.splice(..0, [terminal].into_iter().chain(options));
    }
    let mut command = environment::command(&words[0]);
    command.args(&words[1..]).current_dir(workspace.root()).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| format!("Cannot run {}", words[0]))?;
    match tokio::time::timeout(START_TIMEOUT, child.wait()).await {
        Ok(Ok(status)) if !status.success() => bail!("{} could not open the file ({status})", words[0]),
        _ => Ok(()),
    }
}

/// Returns the editor's words with the file and the line, which go where it says or else as it is known to take them.
fn command_line(editor: &str, file: &str, line: usize) -> Result<Vec<String>> {
    let words = shlex::split(editor).filter(|words| !words.is_empty());
    let mut words = words.with_context(|| format!("The editor {editor} has an unclosed quote"))?;
    if !editor.contains("{file}") {
        let place: &[_] = match program_name(&words[0]) {
            "code" | "code-insiders" | "codium" | "cursor" | "windsurf" => &["--goto", "{file}:{line}"],
            "zed" | "zeditor" | "subl" | "hx" | "helix" => &["{file}:{line}"],
            "idea" | "pycharm" | "clion" | "goland" | "rustrover" | "webstorm" | "kate" => {
                &["--line", "{line}", "{file}"]
            }
            "emacs" | "emacsclient" | "gvim" | "gedit" | "gnome-text-editor" => &["+{line}", "{file}"],
            name if TERMINAL_EDITORS.contains(&name) => &["+{line}", "{file}"],
            _ => &["{file}"],
        };
        words.extend(place.iter().map(ToString::to_string));
    }
    // The file goes in last, so that nothing in its name is taken for a placeholder.
    Ok(words.iter().map(|word| word.replace("{line}", &line.to_string()).replace("{file}", file)).collect())
}

fn needs_terminal(words: &[String]) -> bool {
    let name = program_name(&words[0]);
    let asks_for_one = words.iter().any(|word| matches!(word.as_str(), "-nw" | "-t" | "--tty"));
    TERMINAL_EDITORS.contains(&name) || (name.starts_with("emacs") && asks_for_one)
}

fn program_name(program: &str) -> &str {
    Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_gets_the_place_in_its_own_form_and_the_name_stays_one_word() {
        let file = "/a b/{line};c.py";
        for (editor, expected) in [
            ("/usr/bin/code --wait", vec!["/usr/bin/code", "--wait", "--goto", "/a b/{line};c.py:7"]),
            ("nvim", vec!["nvim", "+7", file]),
            ("'my editor'", vec!["my editor", file]),
            ("edit -l{line} {file}", vec!["edit", "-l7", file]),
        ] {
            assert_eq!(command_line(editor, file, 7).unwrap(), expected);
        }
    }
}
