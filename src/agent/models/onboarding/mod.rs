//! From a model that cannot be used to one that can: what to offer, and the set-up tasks that follow.

mod catalogue;
mod machine;
pub mod memory;
pub mod setup_tasks;

use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use super::active_model::ActiveModel;
use super::provider_registry::ProviderRegistry;
use crate::config::table::DEFAULT_MODEL;
use crate::config::{Kind, Settings};
use crate::model::{Failure, ModelError};
use crate::protocol::{ModelChoice, SetupOption, SetupPrompt};

/// The most installed models that are checked for tool support, as each check costs a request.
const MAX_INSPECTED: usize = 64;
const MODEL_LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn offer(settings: &Settings, model: &ActiveModel, error: &ModelError) -> SetupPrompt {
    let is_ollama = model.server.kind == Kind::Ollama;
    let host = &model.server.host;
    let (title, mut options) = match error.kind {
        Failure::Unreachable if is_ollama && machine::can_serve(host) => local_ollama(settings),
        Failure::Unreachable => (format!("Nothing answers at {host}"), Vec::new()),
        Failure::NoKey => {
            let detail = "It is kept in keys.json, which only you can read";
            (format!("{} needs a key", model.server.name), vec![SetupOption::new("Enter a key", detail, "key")])
        }
        Failure::NoSuchModel if is_ollama && !model.name.is_empty() => {
            (format!("{} is not installed", model.name), missing_model(model).await)
        }
        Failure::NoSuchModel => (
            "Choose a model".to_owned(),
            vec![SetupOption::new("Choose a model", format!("From those at {host}"), "model")],
        ),
        _ => (
            "The model cannot be used".to_owned(),
            vec![SetupOption::new("Choose another model", format!("From those at {host}"), "model")],
        ),
    };
    options.extend([
        SetupOption::new("Use another host", "A server elsewhere, or on another port", "host"),
        SetupOption::new("Use another provider", "A hosted one, or llama.cpp, LM Studio or vLLM", "provider"),
        SetupOption::new("Check again", "", "setup"),
    ]);
    SetupPrompt { title, text: String::new(), options }
}

fn local_ollama(settings: &Settings) -> (String, Vec<SetupOption>) {
    let Some(program) = machine::ollama(settings) else {
        let install = |installer: machine::Installer| {
            SetupOption::new(format!("Install with {}", installer.name), installer.line, "setup")
                .with_argument(installer.name)
        };
        return (
            "Ollama is not installed".to_owned(),
            machine::installers(settings).into_iter().map(install).collect(),
        );
    };
    let service =
        machine::service().map(|line| SetupOption::new("Start its service", line, "setup").with_argument("service"));
    let direct =
        SetupOption::new("Start Ollama", format!("{} serve", program.display()), "setup").with_argument("start");
    ("Ollama is not running".to_owned(), service.into_iter().chain([direct]).collect())
}

async fn missing_model(model: &ActiveModel) -> Vec<SetupOption> {
    let installed = tokio::time::timeout(MODEL_LIST_TIMEOUT, with_tools(model)).await.unwrap_or_default();
    let mut options: Vec<_> = installed
        .into_iter()
        .map(|choice| {
            SetupOption::new(format!("Use {}", choice.name), choice.description, "model").with_argument(&choice.name)
        })
        .collect();
    let is_local = model.server.host.is_loopback();
    let memory = spawn_blocking(move || is_local.then(memory::Memory::measure)?).await.ok().flatten();
    let mut pulls = catalogue::suggestions(memory);
    pulls.truncate(if !options.is_empty() {
        1
    } else if is_local {
        2
    } else {
        pulls.len()
    });
    options.extend(pulls);
    if model.name != DEFAULT_MODEL {
        let named = SetupOption::new(format!("Pull {}", model.name), "Download it", "pull").with_argument(&model.name);
        options.retain(|option| option.line() != named.line());
        options.insert(0, named);
    }
    options
}

/// Returns the installed models that can call tools, in the server's order.
async fn with_tools(model: &ActiveModel) -> Vec<ModelChoice> {
    let installed = model.provider.models().await.unwrap_or_default().into_iter().take(MAX_INSPECTED);
    let inspections = installed.map(|choice| async {
        model.provider.describe(&choice.name).await.is_ok_and(|info| info.calls_tools).then_some(choice)
    });
    join_all(inspections).await.into_iter().flatten().collect()
}

pub fn providers(registry: &ProviderRegistry, settings: &Settings, current: &str) -> SetupPrompt {
    let all = settings.providers.usable().filter_map(|named| registry.get(&named.name, settings).ok());
    let options = all.map(|server| {
        let remarks = [
            (server.name == "openai" && server.is_official_host(), "or llama.cpp, LM Studio, vLLM"),
            (server.key.is_none() && server.is_official_host(), "no key yet"),
            (server.name == current, "in use"),
        ];
        let remarks: String =
            remarks.iter().filter(|(applies, _)| *applies).map(|(_, remark)| format!(" · {remark}")).collect();
        SetupOption::new(&server.name, format!("{}{remarks}", server.host), "provider").with_argument(&server.name)
    });
    SetupPrompt { title: "Choose a provider".to_owned(), text: String::new(), options: options.collect() }
}
