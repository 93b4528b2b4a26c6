//! Opens a file in the user's own editor.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Workspace;
use super::process::{environment, find_program};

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

/// Starts the editor at a line of a file, and leaves it running. `chosen` is the setting, which outranks the variables.
pub async fn open(workspace: &Workspace, path: &str, line: usize, chosen: Option<String>) -> Result<()> {
    let variable = |name| environment::variable(name)?.into_string().ok().filter(|value| !value.trim().is_empty());
    let editor = chosen.or_else(|| variable("VISUAL")).or_else(|| variable("EDITOR"));
    let editor = editor.context("No editor is set. Put one in config.toml, such as editor = \"code\"")?;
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
