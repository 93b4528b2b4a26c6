//! `zcoder-gui mcp`: define, try and trust MCP servers.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use serde_json::{Map, Value, json};

use super::{UsageError, catch_stop_signals, mcp_login, print, runtime, switch};
use crate::agent::trust::untrust_servers;
use crate::config::Settings;
use crate::extensions::mcp::files::{self, File};
use crate::extensions::mcp::{self, Definition, Scope, Server, State};
use crate::frontends::headless::{self, warn};

use crate::tools::ApprovalNeed;
use crate::util::{counted, lock_folder};

pub fn command() -> Command {
    let pairs = |name: &'static str, help: &'static str| {
        let pair = |text: &str| {
            text.split_once('=')
                .filter(|(key, _)| !key.is_empty())
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .ok_or("expected NAME=VALUE")
        };
        Arg::new(name).long(name).value_name("NAME=VALUE").action(ArgAction::Append).value_parser(pair).help(help)
    };
    let name = Arg::new("name").value_name("NAME").required(true);
    let json = switch("json", "Print JSON");
    let scope = Arg::new("scope")
        .long("scope")
        .value_name("SCOPE")
        .value_parser(["user", "project"])
        .help("Whose file is meant");
    let edit =
        |verb: &'static str, about: &'static str| Command::new(verb).about(about).args([scope.clone(), name.clone()]);
    Command::new("mcp").about("Define, try and trust MCP servers").subcommand_required(true).subcommands([
        Command::new("list").about("List the servers in force").arg(json.clone()),
        Command::new("get").about("Print a server's definition").args([name.clone(), json]),
        edit("add", "Add a server, by default to the user's file")
            .args([
                pairs("env", "A variable for the command").conflicts_with("url"),
                Arg::new("cwd")
                    .long("cwd")
                    .value_name("DIR")
                    .conflicts_with("url")
                    .help("Where the command runs, relative to the workspace"),
                Arg::new("url")
                    .long("url")
                    .value_name("URL")
                    .help("Of a streamable HTTP server, in place of a command"),
                pairs("header", "A header for the URL").conflicts_with("program"),
                Arg::new("program").value_name("COMMAND").num_args(1..).last(true),
            ])
            .group(ArgGroup::new("transport").args(["url", "program"]).required(true)),
        edit("remove", "Remove a server").visible_alias("delete"),
        edit("enable", "Turn a server on"),
        edit("disable", "Turn a server off"),
        Command::new("test").about("Connect to a server and list what it offers").arg(name.clone()),
        mcp_login::command().arg(name.clone()),
        Command::new("logout").about("Delete the tokens of a login, and have them revoked").arg(name.clone()),
        Command::new("trust")
            .about("Let the project's .mcp.json count, as it now stands")
            .arg(switch("yes", "Do not ask")),
        Command::new("untrust").about("Take that back"),
    ])
}

pub fn run(settings: Settings, flags: &ArgMatches) -> Result<ExitCode> {
    let (verb, flags) = flags.subcommand().context("no subcommand")?;
    let name = flags.try_get_one::<String>("name").ok().flatten().map_or("", String::as_str);
    match verb {
        "list" => list(&in_force(&settings), flags.get_flag("json")),
        "get" => get(&named(&settings, name)?, flags.get_flag("json")),
        "test" => return test(named(&settings, name)?, settings),
        "login" => mcp_login::login(&named(&settings, name)?, &settings, flags),
        "logout" => mcp_login::logout(&named(&settings, name)?, &settings),
        "trust" => trust(&settings, flags.get_flag("yes")),
        "untrust" => print(if untrust_servers(&settings)? {
            "The project's .mcp.json is no longer trusted.\n"
        } else {
            "It was not trusted.\n"
        }),
        "add" => edit(&settings, Edit::Add, name, flags),
        "remove" => edit(&settings, Edit::Remove, name, flags),
        "enable" => edit(&settings, Edit::Enable, name, flags),
        "disable" => edit(&settings, Edit::Disable, name, flags),
        _ => bail!("there is no subcommand {verb}"),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn in_force(settings: &Settings) -> Vec<Definition> {
    let configured = files::load(settings);
    for problem in &configured.problems {
        warn(problem);
    }
    configured.servers
}

fn named(settings: &Settings, name: &str) -> Result<Definition> {
    let found = in_force(settings).into_iter().find(|server| server.name == name);
    found.with_context(|| format!("there is no server {name:?}. `zcoder-gui mcp list` shows those there are."))
}

fn summary(Definition { name, scope, enabled, transport, .. }: &Definition) -> Value {
    json!({"name": name, "scope": scope.name(), "transport": transport.name(), "enabled": u8::from(*enabled)})
}

fn row(Definition { name, scope, enabled, transport, .. }: &Definition) -> String {
    format!("{name:24} {:8} {:12} {}\n", scope.name(), transport.name(), if *enabled { "enabled" } else { "disabled" })
}

fn list(servers: &[Definition], as_json: bool) -> Result<()> {
    if as_json {
        print(&format!("{}\n", json!({"servers": servers.iter().map(summary).collect::<Vec<_>>()})))
    } else if servers.is_empty() {
        print("No MCP servers.\n")
    } else {
        print(&servers.iter().map(row).collect::<String>())
    }
}

fn get(server: &Definition, as_json: bool) -> Result<()> {
    if !as_json {
        return print(&format!("{}{:#}\n", row(server), server.source));
    }
    let mut whole = summary(server);
    for (name, value) in server.source.as_object().into_iter().flatten() {
        if whole.get(name).is_none() {
            whole[name] = value.clone();
        }
    }
    print(&format!("{whole}\n"))
}

fn test(definition: Definition, settings: Settings) -> Result<ExitCode> {
    let runtime = runtime()?;
    let name = definition.name.clone();
    let server = Server::new(definition, Arc::new(settings));
    let mut stops = catch_stop_signals(&runtime)?;
    runtime.block_on(async {
        tokio::select! {
            () = server.update() => server.stop().await,
            _ = stops.recv() => {}
        }
    });
    runtime.shutdown_background();
    let catalog = match server.state() {
        State::Ready(catalog) => catalog,
        State::Failed(cause) => bail!("{name} failed: {cause}"),
        State::Disabled => bail!("{name} is disabled"),
        State::Waiting => return Ok(headless::CANCELLED.into()),
    };
    let tools = mcp::tools_of(&[server]).concat();
    let rows = tools.iter().map(|tool| {
        let gate =
            if tool.approval == ApprovalNeed::Never { String::new() } else { format!(" ({})", tool.approval.label()) };
        format!("  {}{gate}\n", tool.spec.name)
    });
    let mut rows: String = rows.collect();
    for prompt in &catalog.prompts {
        rows += format!("  /{} {}", prompt.command(&name), prompt.usage()).trim_end();
        rows += "\n";
    }
    for uri in &catalog.resources {
        rows += &format!("  @{name}:{uri}\n");
    }
    for problem in catalog.problems(&name) {
        warn(problem);
    }
    let count = counted(tools.len(), "tool");
    print(&format!("{name} is connected, with protocol {} and {count}.\n{rows}", catalog.version))?;
    Ok(ExitCode::SUCCESS)
}

fn trust(settings: &Settings, is_sure: bool) -> Result<()> {
    let file = File::read(settings, Scope::Project)?;
    super::trust::confirm(&format!("{}\n{}", file.review()?, files::TRUST_CAUTION), "Trust it?", is_sure)?;
    file.trust()?;
    print(&format!("Trusted {}, until it changes.\n", file.path.display()))
}

fn definition(name: &str, flags: &ArgMatches) -> Result<Value> {
    let mut words = flags.get_many::<String>("program").into_iter().flatten();
    let (mut server, flag, member) = match flags.get_one::<String>("url") {
        Some(url) => (json!({"type": "http", "url": url}), "header", "headers"),
        None => (json!({"type": "stdio", "command": words.next(), "args": words.collect::<Vec<_>>()}), "env", "env"),
    };
    if let Some(pairs) = flags.get_many::<(String, String)>(flag) {
        server[member] = pairs.cloned().collect();
    }
    if let Some(folder) = flags.get_one::<String>("cwd") {
        server["cwd"] = folder.as_str().into();
    }
    let is_url = |url: &String| ["http://", "https://", "${"].iter().any(|start| url.starts_with(start));
    ensure!(flags.get_one("url").is_none_or(is_url), UsageError(anyhow!("--url takes an http(s) URL")));
    Definition::parse(name, &server.to_string(), Scope::User)
        .map_err(|(_, problem)| UsageError(anyhow!("{name:?}: {problem}")))?;
    Ok(server)
}

/// A change to one server in a file of definitions.
#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Add,
    Remove,
    Enable,
    Disable,
}

impl Edit {
    fn past_tense(self) -> &'static str {
        match self {
            Self::Add => "Added",
            Self::Remove => "Removed",
            Self::Enable => "Enabled",
            Self::Disable => "Disabled",
        }
    }
}

fn edit(settings: &Settings, edit: Edit, name: &str, flags: &ArgMatches) -> Result<()> {
    let _lock = settings.home.as_deref().map(lock_folder).transpose().context("cannot lock ZCODER_HOME")?;
    let has = |scope| File::read(settings, scope).is_ok_and(|file| file.has(name));
    let scope = match flags.get_one::<String>("scope") {
        Some(scope) if scope == "project" => Scope::Project,
        None if edit != Edit::Add && has(Scope::Project) => {
            let in_force = files::load(settings).servers.into_iter().find(|server| server.name == name);
            in_force.map_or(Scope::Project, |server| server.scope)
        }
        _ => Scope::User,
    };
    let file = File::read(settings, scope)?;
    let place = file.path.display().to_string();
    file.edit(|servers: &mut Map<String, Value>| {
        if edit == Edit::Add {
            ensure!(
                servers.insert(name.to_owned(), definition(name, flags)?).is_none(),
                "{place} has a server {name:?} already; remove it first"
            );
            return Ok(());
        }
        let server = servers.get_mut(name).with_context(|| format!("{place} has no server {name:?}"))?;
        if edit == Edit::Remove {
            servers.shift_remove(name);
        } else {
            let server = server.as_object_mut().with_context(|| format!("{place}: {name:?} is not an object"))?;
            server.shift_remove("disabled");
            server.insert("enabled".to_owned(), (edit == Edit::Enable).into());
        }
        Ok(())
    })?;
    print(&format!("{} {name} in {place}\n", edit.past_tense()))
}
