//! For `doctor`: whether the server answers and the model can be used.

use std::sync::Arc;

use super::onboarding;
use super::servers::Servers;
use super::setup::Model;
use crate::config::Settings;
use crate::model::{Failure, ModelError};
use crate::protocol::Notice;

/// The server's finding and the model's.
pub async fn check_model(settings: &Settings) -> [Notice; 2] {
    let server = Servers::load(settings).first(settings);
    let model = Model::new(server.clone(), server.window.or(settings.context.window), Arc::new(settings.clone()));
    let failed = async |error: ModelError| {
        let offer = onboarding::offer(settings, &model, &error).await;
        let ways = offer.iter().flat_map(|offer| offer.ways.iter().filter(|way| way.command.contains(' ')));
        let ways: String = ways.map(|way| format!("\n{}: {}", way.label, way.detail)).collect();
        let heading =
            offer.as_ref().filter(|_| !ways.is_empty()).map(|offer| format!("\n{}. The window offers:", offer.title));
        Notice::error(format!("{error}{}{ways}", heading.unwrap_or_default()))
    };
    let (listing, listed) = match model.provider.models().await {
        Ok(models) => (Notice::info(format!("{} at {}; models: {}", server.name, server.host, models.len())), models),
        Err(error) if error.kind == Failure::Final => (Notice::error(error.message), Vec::new()),
        Err(error) => return [failed(error).await, Notice::warning("Not checked, for want of a server.")],
    };
    let setup = match model.setup().await {
        Ok(setup) => setup,
        Err(error) => return [listing, failed(error).await],
    };
    let facts = format!("{}, with a window of {} tokens", model.name, setup.window);

    let is_listed = listed.iter().any(|choice| choice.name == model.name) || setup.facts.largest_window.is_some();
    let finding = match model.provider.spill(&model.name).await {
        _ if !setup.facts.calls_tools => {
            Notice::warning(format!("{facts}. It can only chat; choose one that calls tools with --model."))
        }
        _ if !is_listed => Notice::warning(format!("{} is not among the server's models. Check --model.", model.name)),
        Some(percent) => Notice::warning(format!(
            "{facts}. {percent}% is on the CPU; lower --context-window, or choose a smaller model."
        )),
        None => Notice::info(facts),
    };
    [listing, finding]
}
