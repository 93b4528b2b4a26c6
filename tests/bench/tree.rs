//! Search beside ripgrep and snapshots beside Git, on a large tree.

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;
use zcoder_gui::protocol::{SessionId, TurnId};
use zcoder_gui::workspace::files::search::{Query, search};
use zcoder_gui::workspace::snapshots::{ChangeScope, Snapshots};
use zcoder_gui::workspace::{Workspace, WorkspacePath};

use crate::figures::{heading, medians, row_with_ratio, timed};
use crate::process::output;
use crate::project::Project;

const FILES: usize = 20_000;

pub fn run() -> Result<()> {
    let project = Project::new()?;
    let root = &project.settings.workspace;
    for number in 0..FILES {
        let folder = root.join(format!("part{}/module{}", number / 1000, number / 20));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("file{number}.rs")), format!("// line of file {number}\n").repeat(150))?;
    }
    std::fs::write(root.join(".gitignore"), "*.log\n/target\n**/generated/\n")?;
    // Only something that is ignored makes us read Git's index, and real projects have such things.
    std::fs::write(root.join("build.log"), "")?;
    let git = |arguments: &[&str]| output(project.program("git").args(arguments));
    git(&["init"])?;
    let workspace = Workspace::new(root.clone(), Some(&project.home()), Some(&project.store()));
    heading(&["20,000 files, 70 MB", "ms", "Peer, ms", "Ratio"]);

    let snapshots =
        Snapshots::new(workspace.clone(), Some(&project.store()), project.settings.undo, SessionId::default());
    let both = || {
        let mut step = None;
        let ours = timed(|| {
            snapshots
                .begin(TurnId(0), &ChangeScope::Everything, &CancellationToken::new())
                .map(|begun| step = Some(begun))
        })?;
        step.map(|step| snapshots.end(step, &Default::default())).transpose()?;
        Ok([ours, timed(|| git(&["add", "--all"]).and_then(|_| git(&["write-tree"])))?])
    };
    row_with_ratio("First snapshot; `git add` and `write-tree`", both()?);
    row_with_ratio("Unchanged snapshot; the same", medians(both)?);

    // Each is in ten files, so that both have to read all.
    for (name, patterns) in [("a word", "file 1234"), ("a pattern", r"\bof \w+ 777\d$")] {
        let query = Query {
            ignores_case: false,
            patterns,
            literal: false,
            start: WorkspacePath::default(),
            glob: None,
            file_type: None,
            context_lines: 2,
            matches_per_file: 51,
            with_secrets: false,
        };
        let ours = || {
            let found = search(&workspace, &query, &CancellationToken::new())?;
            ensure!(found.complete && found.files.len() >= 10, "the search has failed");
            Ok(())
        };
        let peer = || output(project.program("rg").args(["-n", "-C2", "-m51", patterns, "."]));
        row_with_ratio(&format!("`search` for {name}; ripgrep"), medians(|| Ok([timed(ours)?, timed(peer)?]))?);
    }
    Ok(())
}
