use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::arguments::one_line;
use super::{Approver, Context, Plan, Report, Tool, Verdict};
use crate::protocol::{Alternative, Answer, Printed, Question, Subject};

const MOST_QUESTIONS: usize = 8;
/// With Other, each then has a number key.
const MOST_OPTIONS: usize = 8;
const LONGEST_TEXT: usize = 600;
const LONGEST_LABEL: usize = 200;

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
    /// A model may say it there instead.
    fn read_label(&mut self) {
        if let Some(bare) =
            ["(recommended)", "(Recommended)"].iter().find_map(|mark| self.label.trim_end().strip_suffix(mark))
        {
            (self.label, self.recommended) = (bare.to_owned(), Some(true));
        }
    }
}

/// Small models give bare labels.
fn options<'de, Source: Deserializer<'de>>(source: Source) -> Result<Vec<Offered>, Source::Error> {
    let whole = |option: Value| if option.is_string() { json!({"label": option}) } else { option };
    serde_json::from_value(Vec::deserialize(source)?.into_iter().map(whole).collect()).map_err(serde::de::Error::custom)
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";
    const DESCRIPTION: &str =
        "Let the user choose, when only they can decide. They can also answer in their own words.";

    fn plan(self, context: &Context) -> Result<Plan> {
        ensure!((1..=MOST_QUESTIONS).contains(&self.questions.len()), "ask from 1 to {MOST_QUESTIONS} questions");
        let option = |Offered { label, description, .. }| {
            let description = description.filter(|text| !text.trim().is_empty());
            let description =
                description.map(|text| one_line("a description", text, LONGEST_TEXT, context)).transpose()?;
            Ok(Alternative {
                label: one_line("a label", label, LONGEST_LABEL, context)?,
                description: description.unwrap_or_default(),
            })
        };
        let question = |Asked { question, mut options, .. }| {
            options.iter_mut().for_each(Offered::read_label);
            ensure!((1..=MOST_OPTIONS).contains(&options.len()), "give each question from 1 to {MOST_OPTIONS} options");
            Ok(Question {
                text: one_line("a question", question, LONGEST_TEXT, context)?,
                recommended: options.iter().position(|option| option.recommended == Some(true)),
                options: options.into_iter().map(option).collect::<Result<_>>()?,
            })
        };
        Ok(Plan::Ask(self.questions.into_iter().map(question).collect::<Result<_>>()?))
    }
}

pub(super) async fn ask(questions: Vec<Question>, context: &Context, approver: &dyn Approver) -> Report {
    let listed = |answers: Vec<String>| -> String {
        questions.iter().zip(answers).map(|(question, answer)| format!("{} → {answer}\n", question.text)).collect()
    };
    let unanswered = || listed(vec!["no answer".to_owned(); questions.len()]);
    let (outcome, preface, mut text) = match approver.ask(Subject::Questions(questions.clone())).await {
        Verdict::Answered(Answer::Given { answers, supplement }) => {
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
        Verdict::Cancelled => ("stopped", "Error: the user stopped the work.", unanswered()),
    };
    context.safeguards.keys.mask(&mut text);
    let report = Report::success(outcome.to_owned(), format!("{preface}\n{text}").trim_end().to_owned());
    Report { succeeded: !context.cancel.is_cancelled(), shown: Some(Printed::plain(text.trim_end())), ..report }
}
