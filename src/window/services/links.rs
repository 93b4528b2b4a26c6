//! Hands web and mail addresses, and nothing else, to the desktop.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use url::Url;

use crate::ui::effect::Reply;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
/// An opener that runs longer than this has become the browser.
const OPEN_TIMEOUT: Duration = Duration::from_secs(2);

pub fn open(target: String) -> Reply {
    let Some(url) = Url::parse(&target).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto")) else {
        return Reply::Failed(format!("Only http, https and mailto links are opened, not {target}"));
    };
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || {
        let mut command = Command::new(OPENER);
        command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        sender.send(command.status())
    });
    match ended.recv_timeout(OPEN_TIMEOUT) {
        Ok(Err(error)) => Reply::Failed(format!("Cannot run {OPENER} to open the link: {error}")),
        Ok(Ok(status)) if !status.success() => Reply::Failed(format!("{OPENER} could not open the link ({status})")),
        _ => Reply::Done,
    }
}
