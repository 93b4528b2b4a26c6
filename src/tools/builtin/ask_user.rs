//! The `ask_user` tool, which puts multiple-choice questions to the user.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::protocol::{ApprovalDecision, ApprovalRequest, Question, QuestionOption, StyledOutput, ToolKind};
use crate::tools::arguments::short_line;
use crate::tools::{Approver, BuiltinTool, Context, Plan, ToolOutput, Verdict};

const MAX_QUESTIONS: usize = 8;
/// The most options for one question, so that each, and Other too, has a number key.
const MAX_OPTIONS: usize = 8;
const MAX_TEXT_CHARS: usize = 600;
const MAX_LABEL_CHARS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskUser {
    questions: Vec<Asked>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Asked {
    question: String,
    #[serde(deserialize_with = "options")]
    options: Vec<Offered>,
    /// Models know it from other agents' forms.
    #[schemars(skip)]
    #[serde(default, rename = "header")]
    _header: IgnoredAny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Offered {
    label: String,
    description: Option<String>,
    recommended: Option<bool>,
}

impl Offered {
    /// Takes "(recommended)" off the end of the label, where a model may say it instead of setting the flag.
    fn read_label(&mut self) {
        if let Some(bare) =
            ["(recommended)", "(Recommended)"].iter().find_map(|mark| self.label.trim_end().strip_suffix(mark))
        {
            self.label = bare.to_owned();
            self.recommended = Some(true);
        }
    }
}

/// Reads a list of options, including the bare labels that small models give.
fn options<'de, Source: Deserializer<'de>>(source: Source) -> Result<Vec<Offered>, Source::Error> {
    let whole = |option: Value| if option.is_string() { json!({"label": option}) } else { option };
    serde_json::from_value(Vec::deserialize(source)?.into_iter().map(whole).collect()).map_err(serde::de::Error::custom)
}

impl BuiltinTool for AskUser {
    const NAME: &str = "ask_user";
    const KIND: ToolKind = ToolKind::Other;
    const DESCRIPTION: &str =
        "Let the user choose, when only they can decide. They can also answer in their own words.";

    fn plan(self, context: &Context) -> Result<Plan> {
        ensure!((1..=MAX_QUESTIONS).contains(&self.questions.len()), "ask from 1 to {MAX_QUESTIONS} questions");
        let option = |Offered { label, description, .. }| {
            let description = description.filter(|text| !text.trim().is_empty());
            let description =
                description.map(|text| short_line("a description", text, MAX_TEXT_CHARS, context)).transpose()?;
            Ok(QuestionOption {
                label: short_line("a label", label, MAX_LABEL_CHARS, context)?,
                description: description.unwrap_or_default(),
            })
        };
        let question = |Asked { question, mut options, .. }| {
            for offered in &mut options {
                offered.read_label();
            }
            ensure!((1..=MAX_OPTIONS).contains(&options.len()), "give each question from 1 to {MAX_OPTIONS} options");
            Ok(Question {
                is_own: false,
                text: short_line("a question", question, MAX_TEXT_CHARS, context)?,
                recommended: options.iter().position(|option| option.recommended == Some(true)),
                options: options.into_iter().map(option).collect::<Result<_>>()?,
            })
        };
        Ok(Plan::Ask(self.questions.into_iter().map(question).collect::<Result<_>>()?))
    }
}

pub(crate) async fn ask(questions: Vec<Question>, context: &Context, approver: &dyn Approver) -> ToolOutput {
    let listed = |answers: Vec<String>| -> String {
        questions.iter().zip(answers).map(|(question, answer)| format!("{} → {answer}\n", question.text)).collect()
    };
    let unanswered = || listed(vec!["no answer".to_owned(); questions.len()]);
    let (outcome, preface, mut text) = match approver.ask(ApprovalRequest::Questions(questions.clone())).await {
        Verdict::Answered(ApprovalDecision::Given { answers, supplement }) => {
            let more = if supplement.is_empty() { supplement } else { format!("Also: {supplement}") };
            ("answered", "The user answered:", listed(answers) + &more)
        }
        Verdict::NobodyToAsk => (
            "nobody to ask",
            "Nobody is there to ask, so the recommended option was taken, or else the first. Say so in your answer.",
            listed(questions.iter().map(|question| question.usual().to_owned()).collect()),
        ),
        Verdict::Answered(_) => {
            ("dismissed", "The user dismissed the questions. Decide for yourself, and go on.", unanswered())
        }
        Verdict::Cancelled => ("stopped", "The user stopped the work without answering.", unanswered()),
    };
    context.exec_policy.keys.mask(&mut text);
    let tool_output = ToolOutput::success(outcome.to_owned(), format!("{preface}\n{text}").trim_end().to_owned());
    ToolOutput {
        succeeded: !context.cancel.is_cancelled(),
        shown: Some(StyledOutput::plain(text.trim_end())),
        ..tool_output
    }
}
