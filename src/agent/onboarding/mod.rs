//! From a model that cannot be used to one that can: what to offer, and the errands that follow.

mod catalogue;
pub mod errands;
mod machine;
pub mod memory;

use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use super::servers::Servers;
use super::setup::Model;
use crate::config::table::DEFAULT_MODEL;
use crate::config::{Kind, Settings};
use crate::model::{Failure, ModelError};
use crate::protocol::{ModelChoice, Offer, Way};

/// Each costs a request.
const MOST_INSPECTED: usize = 64;
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn offer(settings: &Settings, model: &Model, error: &ModelError) -> Offer {
    let (is_ollama, host) = (model.server.kind == Kind::Ollama, &model.server.host);
    let (title, mut ways) = match error.kind {
        Failure::Unreachable if is_ollama && machine::can_serve(host) => local_ollama(settings),
        Failure::Unreachable => (format!("Nothing answers at {host}"), Vec::new()),
        Failure::NoKey => {
            let detail = "It is kept in keys.json, which only you can read";
            (format!("{} needs a key", model.server.name), vec![Way::new("Enter a key", detail, "/key")])
        }
        Failure::NoSuchModel if is_ollama && !model.name.is_empty() => {
            (format!("{} is not installed", model.name), missing_model(model).await)
        }
        Failure::NoSuchModel => {
            ("Choose a model".to_owned(), vec![Way::new("Choose a model", format!("From those at {host}"), "/model")])
        }
        _ => (
            "The model cannot be used".to_owned(),
            vec![Way::new("Choose another model", format!("From those at {host}"), "/model")],
        ),
    };
    ways.extend([
        Way::new("Use another host", "A server elsewhere, or on another port", "/host"),
        Way::new("Use another provider", "A hosted one, or llama.cpp, LM Studio or vLLM", "/provider"),
        Way::new("Check again", "", "/setup"),
    ]);
    Offer { title, text: String::new(), ways }
}

fn local_ollama(settings: &Settings) -> (String, Vec<Way>) {
    let Some(program) = machine::ollama(settings) else {
        let install = |installer: machine::Installer| {
            Way::new(format!("Install with {}", installer.name), installer.line, format!("/setup {}", installer.name))
        };
        return (
            "Ollama is not installed".to_owned(),
            machine::installers(settings).into_iter().map(install).collect(),
        );
    };
    let service = machine::service().map(|line| Way::new("Start its service", line, "/setup service"));
    let direct = Way::new("Start Ollama", format!("{} serve", program.display()), "/setup start");
    ("Ollama is not running".to_owned(), service.into_iter().chain([direct]).collect())
}

async fn missing_model(model: &Model) -> Vec<Way> {
    let installed = tokio::time::timeout(PATIENCE, with_tools(model)).await.unwrap_or_default();
    let mut ways: Vec<_> = installed
        .into_iter()
        .map(|choice| Way::new(format!("Use {}", choice.name), choice.description, format!("/model {}", choice.name)))
        .collect();
    let is_local = model.server.host.is_loopback();
    let memory = spawn_blocking(move || is_local.then(memory::Memory::measure)?).await.ok().flatten();
    let mut pulls = catalogue::suggestions(memory);
    pulls.truncate(if !ways.is_empty() {
        1
    } else if is_local {
        2
    } else {
        pulls.len()
    });
    ways.extend(pulls);
    if model.name != DEFAULT_MODEL {
        let named = Way::new(format!("Pull {}", model.name), "Download it", format!("/pull {}", model.name));
        ways.retain(|way| way.command != named.command);
        ways.insert(0, named);
    }
    ways
}

/// The installed models that can call tools, in the server's order.
async fn with_tools(model: &Model) -> Vec<ModelChoice> {
    let installed = model.provider.models().await.unwrap_or_default().into_iter().take(MOST_INSPECTED);
    let inspections = installed.map(|choice| async {
        model.provider.describe(&choice.name).await.is_ok_and(|facts| facts.calls_tools).then_some(choice)
    });
    join_all(inspections).await.into_iter().flatten().collect()
}

pub fn providers(servers: &Servers, settings: &Settings, current: &str) -> Offer {
    let all = settings.providers.usable().filter_map(|named| servers.get(&named.name, settings).ok());
    let ways = all.map(|server| {
        let remarks = [
            (server.name == "openai" && server.is_the_service(), "or llama.cpp, LM Studio, vLLM"),
            (server.key.is_none() && server.is_the_service(), "no key yet"),
            (server.name == current, "in use"),
        ];
        let remarks: String =
            remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| format!(" · {remark}")).collect();
        Way::new(&server.name, format!("{}{remarks}", server.host), format!("/provider {}", server.name))
    });
    Offer { title: "Choose a provider".to_owned(), text: String::new(), ways: ways.collect() }
}
