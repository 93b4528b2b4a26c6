//! For `doctor`: whether the server answers and the model can be used.

use std::sync::Arc;

use super::active_model::{ActiveModel, ModelServices};
use super::onboarding;
use super::provider_registry::ProviderRegistry;
use crate::agent::context::project::ProjectContext;
use crate::agent::trace::Tracer;
use crate::config::{Kind, Settings};
use crate::model::{Failure, ModelError};
use crate::protocol::Notice;

/// Checks the server and the model, and returns one finding for each, in that order.
pub async fn check_model(settings: &Settings) -> [Notice; 2] {
    let server = ProviderRegistry::load(settings).first(settings);
    let model = ActiveModel::new(
        server.clone(),
        server.window.or(settings.context.window),
        ModelServices {
            project_context: ProjectContext::new(Arc::new(settings.clone())),
            tracer: Tracer::new(settings),
            teamwork: Default::default(),
        },
    );
    let failed = async |error: ModelError| {
        let offer = onboarding::offer(settings, &model, &error).await;
        // An option without an argument only opens a dialog, and so tells nothing here.
        let options = offer.options.iter().filter(|option| option.argument.is_some());
        let options: String = options.map(|option| format!("\n{}: {}", option.label, option.detail)).collect();
        Notice::error(match error.kind {
            Failure::Busy | Failure::RateLimit | Failure::Loading | Failure::Transport => {
                format!("{} Try again, or look at the server's log.", error.sentence())
            }
            _ if options.is_empty() => error.message,
            _ => format!("{error}\n{}. The window offers:{options}", offer.title),
        })
    };
    let listing = match model.provider.models().await {
        Ok(models) => Notice::info(format!("{} at {}; models: {}", server.name, server.host, models.len())),
        // Not every server that can chat has a list.
        Err(error) if error.kind == Failure::Final && server.kind != Kind::Ollama => Notice::error(error.message),
        Err(error) => return [failed(error).await, Notice::warning("Not checked, for want of a server.")],
    };
    let setup = match model.setup().await {
        Ok(setup) => setup,
        Err(error) => return [listing, failed(error).await],
    };
    let facts = format!("{}, with a window of {} tokens", model.name, setup.window);

    let finding = match model.provider.cpu_offload(&model.name).await {
        _ if !setup.info.calls_tools => {
            Notice::warning(format!("{facts}. It cannot call tools; choose one that can with --model."))
        }
        _ if !setup.info.is_listed => {
            Notice::warning(format!("{} is not among the server's models. Check --model.", model.name))
        }
        Some(percent) => Notice::warning(format!(
            "{facts}. {percent}% is on the CPU; lower --context-window, or choose a smaller model."
        )),
        None => Notice::info(facts),
    };
    [listing, finding]
}
