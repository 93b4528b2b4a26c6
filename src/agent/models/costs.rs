//! Puts a price on requests, and reports what a session has used.

use super::active_model::ActiveModel;
use crate::config::Prices;
use crate::protocol::{Accounting, CommandOutput, Cost, InfoRow, Usage};

const TOKENS_PER_PRICE: f64 = 1e6;

/// Adds an estimate of the cost, unless the server has reported the true one.
pub fn priced(usage: Usage, prices: Option<Prices>) -> Usage {
    // A server that counts no tokens leaves nothing to put a price on.
    let Some(prices) = prices.filter(|_| usage.cost.is_none() && usage != Usage::default()) else { return usage };
    let read = usage.cached_tokens.unwrap_or(0);
    let written = usage.cache_write_tokens.unwrap_or(0);
    let plain = usage.input_tokens.saturating_sub(read).saturating_sub(written);
    let parts = [
        (plain, prices.input),
        (read, prices.cache_read),
        (written, prices.cache_write),
        (usage.output_tokens, prices.output),
    ];
    let dollars: f64 = parts.into_iter().map(|(tokens, price)| tokens as f64 * price / TOKENS_PER_PRICE).sum();
    Usage { cost: Some(Cost::estimated(dollars)), ..usage }
}

/// Returns the usage of a reply that was stopped or has failed, of which the server has `counted` a part or nothing.
///
/// In a session that shows a cost, the rest is marked as missing.
pub fn unfinished(counted: Usage, prices: Option<Prices>, session: Usage) -> Usage {
    let mut usage = priced(counted, prices);
    if counted.cost.is_none() && (prices.is_some() || session.cost.is_some()) {
        usage.cost.get_or_insert_default().is_partial = true;
    }
    usage
}

/// Returns the sheet of `/cost`.
pub fn report(model: &ActiveModel, accounting: Accounting) -> CommandOutput {
    let mut session = rows(accounting.total);
    let basis = match accounting.total.cost {
        Some(Cost { is_partial: true, .. }) => "Some requests had no price or no final count".to_owned(),
        Some(Cost { is_estimate: true, .. }) => "Your prices in config.toml".to_owned(),
        Some(_) => "As the server reports it".to_owned(),
        None if model.settings.models.get(&model.name).prices.is_some() => {
            "Your prices, from the next request on".to_owned()
        }
        None => {
            format!("For an estimate, set input_price and output_price under [models.{:?}] in config.toml", model.name)
        }
    };
    session.push(InfoRow::new("Basis", basis));
    CommandOutput::sheet("Cost", vec![("This session", session), ("Its last request", rows(accounting.last))])
}

fn rows(usage: Usage) -> Vec<InfoRow> {
    let cached = match usage.cached_tokens {
        Some(cached) => format!("{cached} ({:.0}%)", 100.0 * cached as f64 / usage.input_tokens.max(1) as f64),
        None => "not reported".to_owned(),
    };
    let mut rows = vec![InfoRow::new("Tokens in", usage.input_tokens), InfoRow::new("Read from the cache", cached)];
    rows.extend(usage.cache_write_tokens.map(|written| InfoRow::new("Written to the cache", written)));
    rows.push(InfoRow::new("Tokens out", usage.output_tokens));
    rows.push(InfoRow::new("Cost", usage.cost.map_or("not known".to_owned(), |cost| cost.to_string())));
    rows
}
