//! `zcoder-gui trust` and `untrust`, which need no window.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::{ArgMatches, Command};

use super::{print, switch};
use crate::agent::trust::{Review, Subject};
use crate::config::Settings;
use crate::frontends::headless::{report, warn};

pub fn commands() -> [Command; 2] {
    let user = switch("user", "Act on your own hooks in ~/.claude instead of the project");
    [
        Command::new("trust")
            .about("Review the project's hooks, MCP servers, set-up command and imports, and trust them")
            .args([user.clone(), switch("yes", "Do not ask")]),
        Command::new("untrust").about("Stop trusting the project").arg(user),
    ]
}

fn subject(flags: &ArgMatches) -> Subject {
    if flags.get_flag("user") { Subject::UsersHooks } else { Subject::Project }
}

pub fn trust(settings: &Settings, flags: &ArgMatches) -> Result<()> {
    let review = Review::new(subject(flags), settings);
    for problem in &review.problems {
        warn(problem);
    }
    if let Some(said) = review.nothing() {
        return print(&format!("{said}\n"));
    }
    confirm(&format!("{}\n\n{}", review.text(), review.caution()), review.question(), flags.get_flag("yes"))?;
    print(&format!("{}\n", review.grant(settings)?))
}

pub fn untrust(settings: &Settings, flags: &ArgMatches) -> Result<()> {
    print(&format!("{}\n", subject(flags).untrust(settings)?))
}

/// Shows a review, and fails unless the user says yes to it or `is_sure` already.
pub fn confirm(review: &str, question: &str, is_sure: bool) -> Result<()> {
    report(review);
    if !is_sure {
        ensure!(std::io::stdin().is_terminal(), "nobody can be asked. If that is what you want, add --yes.");
        let mut answer = String::new();
        write!(std::io::stderr(), "{question} y or n: ").and_then(|()| std::io::stdin().read_line(&mut answer))?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "not trusted");
    }
    Ok(())
}
