//! Reads the counts of tokens that end a reply. A missing count is unknown, and not zero.

use serde_json::Value;

use crate::protocol::{Cost, Usage};

pub fn of_ollama(line: &Value) -> Usage {
    Usage {
        input_tokens: line["prompt_eval_count"].as_u64().unwrap_or(0),
        output_tokens: line["eval_count"].as_u64().unwrap_or(0),
        cached_tokens: line["prompt_eval_cached_count"].as_u64(),
        ..Usage::default()
    }
}

/// Returns `None` for the chunks of Chat Completions that have no counts.
pub fn of_chat(chunk: &Value) -> Option<Usage> {
    let usage =
        [&chunk["usage"], &chunk["x_groq"]["usage"]].into_iter().find(|usage| usage["prompt_tokens"].is_u64())?;
    let details = &usage["prompt_tokens_details"];
    // The last two are DeepSeek's and llama.cpp's.
    let cached = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &chunk["timings"]["cache_n"]];
    Some(Usage {
        input_tokens: usage["prompt_tokens"].as_u64()?,
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
        cached_tokens: cached.into_iter().find_map(Value::as_u64),
        cache_write_tokens: details["cache_write_tokens"].as_u64(),
        cost: reported_cost(usage),
    })
}

pub fn of_responses(usage: &Value) -> Usage {
    let details = &usage["input_tokens_details"];
    Usage {
        input_tokens: usage["input_tokens"].as_u64().unwrap_or(0),
        output_tokens: usage["output_tokens"].as_u64().unwrap_or(0),
        cached_tokens: details["cached_tokens"].as_u64(),
        cache_write_tokens: details["cache_write_tokens"].as_u64(),
        cost: reported_cost(usage),
    }
}

/// Reads the usage of a Messages reply. Unlike the others, this format leaves the cached tokens out of the input.
pub fn of_messages(usage: &Value) -> Usage {
    let cached_tokens = usage["cache_read_input_tokens"].as_u64();
    let cache_write_tokens = usage["cache_creation_input_tokens"].as_u64();
    let inputs = [usage["input_tokens"].as_u64(), cached_tokens, cache_write_tokens];
    Usage {
        input_tokens: inputs.into_iter().flatten().fold(0, u64::saturating_add),
        output_tokens: usage["output_tokens"].as_u64().unwrap_or(0),
        cached_tokens,
        cache_write_tokens,
        cost: reported_cost(usage),
    }
}

/// Returns the cost that OpenRouter reports. With the user's own key for the model's maker, that is only the fee on top
/// of the maker's bill, so the two are added.
fn reported_cost(usage: &Value) -> Option<Cost> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(Cost::reported(usage["cost"].as_f64()? + upstream.unwrap_or(0.0)))
}
