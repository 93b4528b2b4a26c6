//! What a hook has said, by its exit status and its output.

use serde_json::Value;

use super::{Event, Hook};
use crate::workspace::process::Ending;
use crate::workspace::process::output::abridge_characters;

/// The exit status with which a hook objects.
const BLOCKING_STATUS: i32 = 2;
const MAX_TEXT_CHARS: usize = 10_000;
const MAX_FAILURE_CHARS: usize = 1000;

/// What a hook says about asking the user for a call that it does not block.
#[derive(Clone, Debug, PartialEq)]
pub enum Permit {
    Allow,
    /// The user has to be asked, for this reason.
    Ask(String),
}

/// The outcome of one run of a hook. All of it is empty for a hook that has nothing to say.
#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    /// How it has failed. That blocks nothing.
    pub failure: Option<String>,
    /// Why it objects. What comes of that depends on the event.
    pub objection: Option<String>,
    /// Why all the work is to stop.
    pub halt: Option<String>,
    pub for_user: Option<String>,
    pub for_model: Option<String>,
    pub permit: Option<Permit>,
    /// The input that the call is to have instead.
    pub input: Option<Value>,
    /// The result that the model is to get instead.
    pub output: Option<String>,
}

impl Answer {
    pub fn failed(cause: String) -> Self {
        Self { failure: Some(cause), ..Self::default() }
    }

    pub fn read(hook: &Hook, ending: Ending, stdout: &str, stderr: &str) -> Self {
        let stdout = stdout.trim();
        let json = stdout.starts_with('{').then(|| serde_json::from_str::<Value>(stdout));
        let mut answer = match (ending, json) {
            (Ending::Cancelled, _) => Self::default(),
            (Ending::TimedOut, _) => Self::failed(format!("it was stopped after {} s", hook.timeout.as_secs_f32())),
            (Ending::Exited(_), Some(Ok(json))) => Self::of_json(&json, hook.event),
            (Ending::Exited(0), _) if matches!(hook.event, Event::SessionStart | Event::UserPromptSubmit) => {
                Self { for_model: text(stdout), ..Self::default() }
            }
            // A guard whose verdict cannot be read must not seem to have agreed.
            (Ending::Exited(0), Some(Err(error))) if hook.event == Event::PreToolUse => {
                Self::failed(format!("its output is not JSON: {error}"))
            }
            (Ending::Exited(0 | BLOCKING_STATUS), _) => Self::default(),
            _ => {
                let printed = [stderr.trim(), stdout].into_iter().find(|printed| !printed.is_empty());
                let printed = printed.map(|printed| format!("\n{}", abridge_characters(printed, MAX_FAILURE_CHARS)));
                Self::failed(ending.exit().outcome + &printed.unwrap_or_default())
            }
        };
        if ending == Ending::Exited(BLOCKING_STATUS) {
            // Many scripts print their reason to the wrong stream.
            answer.objection = text(stderr).or(answer.objection).or_else(|| Some(reason(Some(stdout))));
        }
        answer
    }

    fn of_json(json: &Value, event: Event) -> Self {
        let specific = &json["hookSpecificOutput"];
        let mut answer = Self {
            halt: (json["continue"] == false).then(|| reason(json["stopReason"].as_str())),
            objection: (json["decision"] == "block").then(|| reason(json["reason"].as_str())),
            for_user: json["systemMessage"].as_str().and_then(text),
            for_model: specific["additionalContext"].as_str().and_then(text),
            ..Self::default()
        };
        if event == Event::PreToolUse {
            let why = reason(specific["permissionDecisionReason"].as_str());
            match specific["permissionDecision"].as_str().or(json["decision"].as_str()) {
                Some("deny") => answer.objection = Some(why),
                Some("ask" | "defer") => answer.permit = Some(Permit::Ask(why)),
                Some("allow" | "approve") => answer.permit = Some(Permit::Allow),
                _ => {}
            }
            answer.input = specific.get("updatedInput").filter(|input| input.is_object()).cloned();
        } else if let Some(output) = specific.get("updatedToolOutput").or(specific.get("updatedMCPToolOutput")) {
            let printed = [output, &output["stdout"], &output["output"]].into_iter().find_map(Value::as_str);
            answer.output = Some(printed.map_or_else(|| output.to_string(), str::to_owned));
        }
        answer
    }
}

fn text(written: &str) -> Option<String> {
    Some(abridge_characters(written.trim(), MAX_TEXT_CHARS)).filter(|text| !text.is_empty())
}

fn reason(written: Option<&str>) -> String {
    written.and_then(text).unwrap_or_else(|| "It gives no reason.".to_owned())
}
