//! `zcoder-gui mcp login` and `logout`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tokio::sync::mpsc;
use url::Url;

use super::{print, runtime, switch};
use crate::config::Settings;
use crate::extensions::mcp::Definition;
use crate::extensions::mcp::oauth::{self, Login, LoginOptions, Logout};
use crate::frontends::headless::{report, warn};
use crate::ui::effect::Reply;
use crate::window::services::open_link;
use crate::workspace::process::output::abridge;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
/// The variable that holds the client's secret. A secret on the command line would show in the list of processes.
const SECRET_VARIABLE: &str = "MCP_CLIENT_SECRET";
/// The most bytes of an error that are shown, since one can quote a whole web page.
const MAX_ERROR_BYTES: usize = 600;

pub fn command() -> Command {
    Command::new("login").about("Log in to an HTTP server, in the browser").args([
        switch("no-browser", "Only print the link"),
        Arg::new("callback-port")
            .long("callback-port")
            .value_name("PORT")
            .value_parser(value_parser!(u16))
            .help("The loopback port to which the browser comes back"),
        Arg::new("oauth-scope")
            .long("oauth-scope")
            .value_name("SCOPE")
            .action(ArgAction::Append)
            .help("Ask for this too, besides what the server names"),
        Arg::new("client-id")
            .long("client-id")
            .value_name("ID")
            .help(format!("Of a client that you have registered; any secret comes from {SECRET_VARIABLE}")),
    ])
}

pub fn login(definition: &Definition, settings: &Settings, flags: &ArgMatches) -> Result<()> {
    let name = &definition.name;
    let scopes = flags.get_many::<String>("oauth-scope").into_iter().flatten();
    let options = LoginOptions {
        port: flags.get_one("callback-port").copied().unwrap_or(0),
        scopes: scopes.flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect(),
        client_id: flags.get_one("client-id").cloned(),
        client_secret: std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty()),
    };
    let work = async {
        let login = Login::begin(definition, options, settings).await?;
        report(&format!(
            "To log in to {name}, open this link:\n\n{}\n\n\
             A browser on another machine ends on a page that cannot be loaded. Paste that page's address here.",
            login.link
        ));
        if !flags.get_flag("no-browser") {
            open_browser(&login.link);
        }
        let address = wait_for_address(&login).await?;
        login.finish(&address).await
    };
    runtime()?.block_on(work).map_err(|error| anyhow!("cannot log in to {name}: {}", shown(&error, settings)))?;
    print(&format!("Logged in to {name}.\n"))
}

pub fn logout(definition: &Definition, settings: &Settings) -> Result<()> {
    let name = &definition.name;
    let outcome = runtime()?.block_on(oauth::logout(definition, settings));
    match outcome.map_err(|error| anyhow!("cannot log out of {name}: {}", shown(&error, settings)))? {
        Logout::WasNotLoggedIn => return print(&format!("You were not logged in to {name}.\n")),
        Logout::Revoked => {}
        Logout::NotRevoked(reason) => {
            warn(format!("the tokens are deleted here, but the server has not revoked them: {reason}"));
        }
    }
    print(&format!("Logged out of {name}.\n"))
}

fn shown(error: &anyhow::Error, settings: &Settings) -> String {
    let mut text = format!("{error:#}");
    settings.keys.mask(&mut text);
    abridge(&text, MAX_ERROR_BYTES)
}

/// Opens a link in the browser. The opener may wait for the page, which only this process can serve, so it runs on a
/// thread of its own.
fn open_browser(link: &Url) {
    let link = link.to_string();
    std::thread::spawn(move || {
        if let Reply::Failed(reason) = open_link(link) {
            warn(reason);
        }
    });
}

async fn wait_for_address(login: &Login) -> Result<Url> {
    let (sender, mut lines) = mpsc::channel(1);
    // A read of stdin cannot be cancelled, so it has a thread that ends with the process.
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    let pasted = async {
        while let Some(line) = lines.recv().await {
            match login.pasted_address(&line) {
                Some(address) => return Some(address),
                None => report("That is not the address at which this login ends. It starts with http://127.0.0.1."),
            }
        }
        None
    };
    tokio::select! {
        address = login.wait_for_browser() => address,
        Some(address) = pasted => Ok(address),
        () = tokio::time::sleep(LOGIN_TIMEOUT) => bail!("nobody has logged in within {} minutes", LOGIN_TIMEOUT.as_secs() / 60),
    }
}
