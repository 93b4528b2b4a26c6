//! Cached tokens and cost, in the turn's line, `--json`, `/status` and `/cost`.

use serde_json::{Value, json};

use super::Stub;
use crate::support::driver::Driver;
use crate::support::http::Response;
use crate::support::model::{Model, content, done, lines, says};
use crate::support::project::{Project, finish, json_lines};
use crate::support::strict::*;
use crate::support::{assert_has, assert_lacks};

const PRICES: &str = "input_price = 2\noutput_price = 10\ncache_read_price = 0.2\ncache_write_price = 2.5\n";

fn summary(stdout: &str) -> Value {
    json_lines(stdout).into_iter().find(|event| event["type"] == "summary").unwrap()
}

#[test]
fn cached_tokens_are_read_in_every_format_and_a_reported_cost_wins_over_prices() {
    for_each_service(|service| {
        let project = Project::new(&[("a", "alpha")]);
        project.write("../home/config.toml", format!("[models.{MODEL}]\n{PRICES}"));
        let strict = Strict::new(service, [reads("", &["a"]), answer("Fine")]);
        let summary = summary(&finish(strict.zcoder(&project).args(["--json", "-p", "go"])).succeeded().stdout);
        // Each request has 3000 tokens in, of which 2000 are cached, and 20 out. Only Anthropic's writes 900 to the cache.
        let (dollars, shown) = match service {
            Service::OpenRouter => (0.003, "· $0.0030"),
            Service::Anthropic => (0.0061, "· about $0.0061"),
            _ => (0.0052, "· about $0.0052"),
        };
        assert_eq!([&summary["cached_tokens"], &summary["cost_usd"]], [&json!(4000), &json!(dollars)]);

        let report = |command| finish(strict.zcoder(&project).args(["--continue", "-p", command])).succeeded().stdout;
        assert_has(&report("/status"), &format!("6000 tokens in (4000 cached) · 40 out {shown}"));
        assert_has(&report("/cost"), "4000 (67%)");
        assert_has(&report("/cost"), shown.trim_start_matches("· "));
    });
}

#[test]
fn what_is_not_reported_is_not_shown_as_nothing() {
    let project = Project::new(&[]);
    let model = Model::new([says("One"), says("Two")]);
    let summary = summary(&project.run(&model, &["--json", "-p", "go"]).succeeded().stdout);
    assert_eq!([&summary["cached_tokens"], &summary["cost_usd"]], [&Value::Null, &Value::Null]);
    let cost = project.run(&model, &["--continue", "-p", "/cost"]).stdout;
    assert_has(&cost, "set input_price and output_price");
    assert_lacks(&cost, "$");

    project.write("../home/config.toml", format!("[models.qwen3-coder]\n{PRICES}"));
    assert_has(&project.run(&model, &["--continue", "-p", "go"]).stderr, "100 tokens in · 10 out · about $0.0003");
    assert_has(&project.run(&model, &["--continue", "-p", "/cost"]).stdout, "at least $0.0003");
}

#[test]
fn half_of_a_price_is_a_mistake() {
    let project = Project::new(&[]);
    project.write("../home/config.toml", "[models.m]\ninput_price = 2\n");
    assert_has(&project.run(&Model::new([]), &["-p", "go"]).stderr, "config.toml:1: a model's prices need both");
}

#[test]
fn the_turns_line_has_the_cached_tokens() {
    let mut end = done("stop", 10);
    end["prompt_eval_cached_count"] = 80.into();
    let mut driver = Driver::chatting([lines([content("Hello"), end])]);
    driver.resize(140, 40);
    assert_has(&driver.ask("go"), "100 tokens in (80 cached) · 10 out");
}

#[test]
fn a_reply_that_is_filtered_or_breaks_off_is_still_counted() {
    let filtered = Stub::new("openrouter", json!({}), |_| {
        let usage = json!({"prompt_tokens": 900, "completion_tokens": 5, "cost": 0.5});
        let finish = json!({"choices": [{"delta": {}, "finish_reason": "content_filter"}]});
        Response::events([finish, json!({"choices": [], "usage": usage}), "[DONE]".into()])
    });
    assert_has(&filtered.ask("m", &[]).stderr, "900 tokens in · 5 out · $0.50");

    let project = Project::new(&[]);
    project.write("../home/config.toml", format!("[models.{MODEL}]\n{PRICES}"));
    let broken = Strict::new(Service::Anthropic, [Act::Reply(Reply { end: End::Error, ..Reply::default() })]);
    let run = finish(broken.zcoder(&project).args(["-p", "go"]));
    assert_has(&run.stderr, "3000 tokens in (2000 cached) · 1 out · at least $0.0029");
}
