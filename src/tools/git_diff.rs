use std::fs::Metadata;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Plan, Tool, counted};
use crate::protocol::Permission;
use crate::workspace::git::Repository;
use crate::workspace::output::abridge;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{Inside, file_diff};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitDiff {
    /// File or folder
    path: Option<String>,
}

impl Tool for GitDiff {
    const NAME: &str = "git_diff";
    const DESCRIPTION: &str = "Show uncommitted changes, new files included. Without Git, your own edits.";

    fn plan(self, context: &Context) -> Result<Plan> {
        let path = context.workspace.resolve(self.path.as_deref().unwrap_or("."))?;
        let text = tokio::runtime::Handle::current().block_on(async {
            match Repository::open(&context.workspace, &context.cancel).await {
                Some(repository) => uncommitted(&repository, &path, context).await,
                None => own_edits(&path, context),
            }
        })?;
        Ok(match text.lines().count() {
            0 if !context.workspace.absolute(&path).exists() => bail!("{path} does not exist"),
            0 => Plan::Answer { text: "No changes, unless in ignored files.".into(), outcome: "no changes".into() },
            lines => {
                Plan::Answer { text: abridge(&text, context.output_limit), outcome: counted(lines, "line", "lines") }
            }
        })
    }
}

async fn uncommitted(repository: &Repository<'_>, path: &Inside, context: &Context) -> Result<String> {
    // Leaves room for new files, so that the result is not abridged twice.
    let mut text = repository
        .diff(path, context.output_limit * 3 / 4, context.ledger.policy().secrets == Permission::Allow)
        .await?;
    for name in repository.untracked(path).await? {
        let room = context.output_limit.saturating_sub(text.len()) as u64;
        let size = || context.workspace.root().join(&name).symlink_metadata().ok().filter(Metadata::is_file);
        let fits = room > 0 && size().is_some_and(|file| file.len() < room / 2);
        let content = fits.then(|| context.workspace.resolve(&name).ok()).flatten();
        let content = content.filter(|path| context.may_read(path).is_ok());
        let content = content.and_then(|path| context.workspace.snapshot(&path).ok()?);
        text += &match content {
            Some(content) => file_diff(name, None, Some(&content)).unified(),
            None => format!("New, not shown: {name}\n"),
        };
    }
    Ok(text)
}

fn own_edits(under: &Inside, context: &Context) -> Result<String> {
    let mut text = String::new();
    let originals = context.ledger.records().originals.clone();
    for (path, original) in originals.iter().filter(|(path, _)| path.as_path().starts_with(under.as_path())) {
        let current = context.workspace.snapshot(path)?;
        let is_secret =
            [original, &current].into_iter().flatten().any(|side| holds_secrets(path.as_path(), &side.bytes));
        if is_secret && context.ledger.policy().secrets != Permission::Allow {
            text += &format!("Secret, not shown: {path}\n");
        } else if current != *original {
            text += &file_diff(path.to_string(), original.as_ref(), current.as_ref()).unified();
        }
    }
    Ok(text)
}
