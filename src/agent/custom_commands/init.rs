//! `/init`, which has the model draft an `AGENTS.md`.
//!
//! A small model cannot explore a project within its window, so the facts are gathered here and it only has to write.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::agent::context::prompts;
use crate::agent::session::tool_card::Card;
use crate::agent::turn::context::TurnContext;
use crate::agent::turn::user_request::Expansion;
use crate::extensions::files;
use crate::protocol::{ToolCard, ToolKind};
use crate::tools::{self, WRITE_FILE};
use crate::util::{blocking, take_room};
use crate::workspace::project_files::ProjectFiles;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{ChangeSet, Document, Workspace, git};

const FILE: &str = "AGENTS.md";
const MAX_FACT_BYTES: usize = 16 << 10;
const MAX_READ_BYTES: usize = 256 << 10;
/// An `AGENTS.md` hides these, unless it imports them.
const HIDDEN_FILES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const READMES: [&str; 5] = ["README.md", "README.rst", "README.txt", "README", "readme.md"];
/// These instruct other agents. Ours are in the system prompt already.
const OTHER_INSTRUCTIONS: [&str; 4] =
    [".cursorrules", ".github/copilot-instructions.md", "GEMINI.md", "CONTRIBUTING.md"];
/// Each manifest, with the commands that it implies.
const MANIFESTS: [(&str, &str); 10] = [
    ("Cargo.toml", "cargo build, cargo test"),
    ("package.json", ""),
    ("go.mod", "go build ./..., go test ./..."),
    ("pyproject.toml", ""),
    ("Makefile", ""),
    ("justfile", ""),
    ("pom.xml", "mvn package, mvn test"),
    ("build.gradle", "gradle build, gradle test"),
    ("build.gradle.kts", "gradle build, gradle test"),
    ("CMakeLists.txt", "cmake -B build, cmake --build build"),
];

/// One run of `/init`, with the instruction files as they were before it.
pub struct Draft {
    workspace: Workspace,
    /// The text of the `AGENTS.md` that is there already.
    earlier: Option<String>,
    /// The files that are in force now, and that a new `AGENTS.md` has to import.
    imports: Vec<String>,
}

impl Draft {
    pub fn begin(cx: &TurnContext) -> Result<Self> {
        ensure!(cx.may_edit(), "it has to write {FILE}, and this session may not edit.");
        ensure!(!cx.settings().is_home_or_root(), "this folder is no project. Open one first.");
        let workspace = cx.tool_context.workspace.clone();
        let earlier = read(&workspace, FILE);
        let fallbacks = cx.settings().extensions.fallbacks.iter().map(String::as_str);
        let others = fallbacks.chain(HIDDEN_FILES).filter(|name| earlier.is_none() && read(&workspace, name).is_some());
        let imports = others.map(str::to_owned).collect();
        Ok(Self { workspace, earlier, imports })
    }

    /// Returns the request. Its facts take about a sixth of the `window`, at three bytes a token.
    pub async fn request(&self, wishes: &str, window: usize, cx: &TurnContext) -> Result<Expansion> {
        let workspace = self.workspace.clone();
        let mut facts = blocking(move || Ok(facts(&workspace, (window / 2).min(MAX_FACT_BYTES)))).await?;
        cx.settings().keys.mask(&mut facts);
        let text = prompts::init(&facts, self.earlier.is_some(), &self.imports, wishes);
        // The mention has the file read for the model, which has to see what it edits.
        let task = if self.earlier.is_some() { format!("Update @{FILE}") } else { format!("Create {FILE}") };
        Ok(Expansion { text, wording: format!("{task}\n\n{wishes}") })
    }

    /// Sees to it that no instruction is lost unnoticed, and puts the new file in force.
    pub async fn review(self, cx: &TurnContext) {
        let Some(text) = read(&self.workspace, FILE).filter(|text| self.earlier.as_ref() != Some(text)) else { return };
        let earlier_lines = self.earlier.iter().flat_map(|earlier| earlier.lines()).filter(|line| !line.is_empty());
        let (kept, lost): (Vec<_>, Vec<_>) = earlier_lines.partition(|line| text.contains(line.trim()));
        if lost.len() > kept.len() {
            let total = lost.len() + kept.len();
            let warning = format!("{FILE} has lost {} of its {total} lines. /undo brings them back.", lost.len());
            cx.journal().lock().warn(warning);
        }
        let is_imported = |name: &String| text.lines().any(|line| line.trim() == format!("@{name}"));
        let missing: Vec<_> = self.imports.iter().filter(|name| !is_imported(name)).map(String::as_str).collect();
        if !missing.is_empty() && !self.add_imports(&missing, cx).await.unwrap_or(false) {
            let warning = format!("{FILE} now hides {}. A line of @ and its name imports it.", missing.join(" and "));
            cx.journal().lock().warn(warning);
        }
        cx.model.project_context.reread(&mut cx.journal().lock());
    }

    /// Proposes the imports that the model has left out, as an edit. Returns whether that was made.
    async fn add_imports(&self, names: &[&str], cx: &TurnContext) -> Result<bool> {
        ensure!(!cx.tool_context.cancel.is_cancelled(), "the turn was stopped");
        let path = self.workspace.resolve_for_write(FILE)?;
        let mut changes = ChangeSet::new(&self.workspace);
        let Some(old) = changes.current(&path)? else { return Ok(false) };
        let document = Document::new(&old.bytes)?;
        let imports: String = names.iter().map(|name| format!("@{name}\n")).collect();
        let bytes = document.rewritten(&format!("{imports}\n{}", document.text()))?;
        changes.set(&path, Some(old.with_bytes(bytes)))?;
        let card = Card::add(cx, ToolCard::new(WRITE_FILE, FILE.to_owned()).of_kind(ToolKind::Edit));
        let output = tools::user_edit(changes, tools::Offer::AllOrNothing, &cx.tool_context, &card).await;
        card.close(&output, &mut cx.journal().lock());
        Ok(output.succeeded)
    }
}

/// Returns the text of a file in the workspace, unless it is blank, secret or a link out of the project.
fn read(workspace: &Workspace, name: &str) -> Option<String> {
    let path = workspace.root().join(name);
    let bytes = files::read(&path, Some(git::project_root(workspace.root())), MAX_READ_BYTES).ok()??;
    Some(files::text(&bytes)).filter(|text| !text.trim().is_empty() && !holds_secrets(Path::new(name), &bytes))
}

/// Returns what the model needs to know of the project, in about `max_bytes`.
fn facts(workspace: &Workspace, max_bytes: usize) -> String {
    let listing = format!("Files: {}", ProjectFiles::scan(workspace).map(max_bytes / 5));
    let mut sources = Vec::new();
    for (name, commands) in MANIFESTS {
        let Some(text) = read(workspace, name) else { continue };
        let label = if commands.is_empty() { name.to_owned() } else { format!("{name} (commands: {commands})") };
        sources.push((label, commands_in(name, &text, workspace).unwrap_or(text)));
    }
    let with_text = |name: &str| Some((name.to_owned(), read(workspace, name)?));
    sources.extend(READMES.into_iter().find_map(with_text));
    sources.extend(OTHER_INSTRUCTIONS.into_iter().filter_map(with_text));

    let mut room = max_bytes.saturating_sub(listing.len());
    let mut sections = vec![listing];
    for (index, (label, text)) in sources.iter().enumerate() {
        let share = room / (sources.len() - index);
        let start = &text[..text.floor_char_boundary(share.saturating_sub(2 * label.len()))];
        let whole_lines = start.rsplit_once('\n').filter(|_| start.len() < text.len());
        let section = prompts::attachment(label, None, whole_lines.map_or(start, |(lines, _)| lines));
        if take_room(&mut room, section.len()) {
            sections.push(section);
        }
    }
    sections.join("\n\n")
}

/// Returns the commands that a manifest defines, a line for each, if it is of a kind that defines any.
fn commands_in(name: &str, text: &str, workspace: &Workspace) -> Option<String> {
    let lines: Vec<_> = match name {
        "package.json" => {
            let lock_files = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];
            let found = lock_files.into_iter().find(|(lock_file, _)| workspace.root().join(lock_file).exists());
            let program = found.map_or("npm", |(_, program)| program);
            let package: Value = serde_json::from_str(text).ok()?;
            let scripts = package["scripts"].as_object()?.iter();
            scripts.map(|(name, script)| format!("{program} run {name}  # {}", script.as_str().unwrap_or(""))).collect()
        }
        "Makefile" => {
            let rules = text.lines().filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
            let is_word =
                |target: &&str| target.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            rules.map(|(target, _)| target).filter(is_word).map(|target| format!("make {target}")).collect()
        }
        _ => return None,
    };
    (!lines.is_empty()).then(|| lines.join("\n"))
}
