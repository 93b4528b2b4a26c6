//! Reads a server's refusal: what kind of failure it is, and what it reveals about the model.

use super::info::DEFAULT_OUTPUT_LIMIT;
use super::{ChatRequest, Efforts, Failure, ModelError, ModelInfo, OffSwitch, Thinking};

/// A smaller number in a refusal is no window and no cap.
const MIN_LIMIT: u32 = 1024;
/// A smaller quota of tokens a minute leaves no room beside our prompt and tools.
const MIN_RATE_LIMIT: u32 = 4096;

/// Any server's words for a call that it could not parse.
const MALFORMED: &[&str] = &[
    "error parsing tool call",
    "xml syntax error",
    "failed to parse tool call",
    "failed to parse input at pos",
    "tool_use_failed",
    "malformed_function_call",
];
/// Ollama passes its parsers' errors on as they are, and many come straight from Go's JSON and XML readers. They are
/// matched at the start, since the failure of a model's runner can end in the same words.
const OLLAMA_PARSER_STARTS: &[&str] = &[
    "eof",
    "unexpected eof",
    "unexpected end of json input",
    "invalid character",
    "json: cannot unmarshal",
    "xml: ",
    "expected element type",
    "failed to parse json",
    "failed to parse xml",
    "failed to parse arguments",
    "failed to parse value",
    "tool '",
    "tool \"",
    "empty function name",
    "function name",
    "mismatched arg_key",
    "invalid argument: ",
    "invalid argument format",
    "unterminated string",
];
const OLLAMA_PARSER_WORDS: &[&str] = &["tool call", "function call"];
const OVERFLOW: &[&str] = &[
    "exceeds the context",
    "exceed_context_size",
    "exceeds the available context",
    "context size has been exceeded",
    "larger than the max context size",
    "context_length_exceeded",
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "context length of only",
    "greater than the context length",
    "longer than the model's context length",
    ">= n_ctx",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "request_too_large",
];
/// The window is the first number after one of these. The first phrase that is followed by a number counts.
const BEFORE_WINDOW: &[&str] = &[
    // OpenAI, OpenRouter, DeepSeek, vLLM, SGLang and xAI.
    "maximum context length is ",
    "maximum context length of ",
    "maximum model length of ",
    "maximum prompt length is ",
    "configured limit of ",
    "model's context length (",
    // LM Studio and llama.cpp.
    "context length of only ",
    ">= n_ctx",
    "context size (",
    // Mistral, Gemini, Moonshot and Anthropic.
    "too large for model with ",
    "number of tokens allowed",
    "model token limit",
    " > ",
];
/// The size of the request is the first number after one of these: in the words of vLLM, Mistral and Anthropic.
const BEFORE_INPUT: &[&str] = &["your request has ", "prompt contains ", "exceed context limit: "];
/// Or it is the last number before one of these, as OpenAI and SGLang put it.
const AFTER_INPUT: &[&str] = &[" in the messages", " tokens from the input"];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "--enable-auto-tool-choice",
    "requires --jinja",
    "support tool use",
    "does not support function calling",
    "function calling is not enabled",
];
/// llama.cpp says this with status 500, and OpenRouter with 404.
const NO_IMAGES: &[&str] = &["image input", "failed to load image", "failed to process image"];
/// A server that knows only text may refuse a list of parts without a word of pictures.
const ABOUT_IMAGES: &[&str] = &["image", "multimodal", "multi-modal", "vision", "must be a string"];
const NO_MONEY: &[&str] = &["insufficient_quota", "billing_error"];
const RATE_LIMIT: &[&str] = &["rate_limit", "tokens per min"];
const BUSY: &[&str] = &["overloaded", "server_error", "api_error"];
const NO_MODEL: &[&str] = &["model_not_found", "not a valid model", "model not exist", "invalid_model"];
/// llama.cpp reports a template's refusal with status 500, though no retry can help.
const TEMPLATE: &[&str] = &["jinja exception", "raise_exception"];
const OUTPUT_LIMIT: &[&str] = &["max_tokens", "max_completion_tokens", "max_output_tokens"];
const EFFORT: &[&str] = &["effort", "think value", "reasoning is mandatory"];

pub fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A server's answer to a request that has failed.
pub struct Refusal<'a> {
    /// The HTTP status, of which there is none in mid-stream.
    pub status: Option<u64>,
    /// The server's message, code and type, in lower case.
    pub text: &'a str,
    pub is_from_ollama: bool,
    pub concerns_model: bool,
}

impl Refusal<'_> {
    pub fn kind(&self) -> Failure {
        let text = self.text;
        // Groq sends this with status 413, and OpenAI with 429.
        if text.contains("request too large") && mentions(text, RATE_LIMIT) {
            return Failure::OverRateLimit;
        }
        match self.status {
            Some(401) => Failure::NoKey,
            _ if mentions(text, MALFORMED) || self.is_from_ollama_parser() => Failure::MalformedCall,
            Some(402) => Failure::NoCredit,
            _ if mentions(text, NO_MONEY) => Failure::NoCredit,
            _ if mentions(text, TEMPLATE) || mentions(text, NO_IMAGES) => Failure::Final,
            Some(503) if text.starts_with("loading model") => Failure::Loading,
            Some(429) => Failure::RateLimit,
            Some(413) | None if mentions(text, RATE_LIMIT) => Failure::RateLimit,
            Some(413) => Failure::Overflow,
            _ if mentions(text, OVERFLOW) => Failure::Overflow,
            _ if mentions(text, NO_TOOLS) => Failure::NoTools,
            _ if mentions(text, NO_MODEL) => Failure::NoSuchModel,
            Some(400) if self.concerns_model && text.starts_with("model") && text.contains("not found") => {
                Failure::NoSuchModel
            }
            Some(404) if self.concerns_model && text.contains("model") => Failure::NoSuchModel,
            // From Ollama, 500 is a model that cannot be loaded.
            Some(502..=504) if self.is_from_ollama => Failure::Transport,
            _ if self.is_from_ollama => Failure::Final,
            Some(408 | 500 | 502..=599) => Failure::Busy,
            None if mentions(text, BUSY) => Failure::Busy,
            _ => Failure::Final,
        }
    }

    fn is_from_ollama_parser(&self) -> bool {
        let starts_so = OLLAMA_PARSER_STARTS.iter().any(|start| self.text.starts_with(start));
        let is_generating = self.is_from_ollama && self.concerns_model && matches!(self.status, None | Some(500));
        is_generating && (starts_so || mentions(self.text, OLLAMA_PARSER_WORDS))
    }
}

/// Returns the model's info as `error` corrects it, if that shows that `request` relied on something wrong.
///
/// Each correction is narrower than the last, so the same refusal cannot cause retries for ever.
pub fn corrected_info(error: &ModelError, request: &ChatRequest, window: u32) -> Option<ModelInfo> {
    let mut info = request.info;
    let cap = request.max_output();
    match error.kind {
        Failure::Overflow => {
            let stated = stated_window(error.server_words()).filter(|stated| *stated < window)?;
            info.max_window = Some(stated);
        }
        Failure::NoTools => info.calls_tools = false,
        // A request and the cap on its reply count against the rate limit together, just as they do against a window.
        Failure::OverRateLimit => {
            let (_, rest) = error.server_words().split_once("): limit ")?;
            info.max_window = Some(numbers(rest).next().filter(|limit| (MIN_RATE_LIMIT..window).contains(limit))?);
        }
        // OpenRouter holds back the price of the whole cap, which a small balance may not cover.
        Failure::NoCredit if error.mentions(OUTPUT_LIMIT) && cap > DEFAULT_OUTPUT_LIMIT => {
            info.max_output = Some(DEFAULT_OUTPUT_LIMIT);
        }
        Failure::Final if request.has_pictures() && refuses_images(error, info) => info.sees_images = Some(false),
        Failure::Final if error.mentions(&["adaptive thinking is not supported"]) => info.thinking = Thinking::Budget,
        Failure::Final if error.mentions(OUTPUT_LIMIT) => {
            let stated = numbers(error.server_words()).filter(|number| (MIN_LIMIT..cap).contains(number)).max();
            let usual = (cap > DEFAULT_OUTPUT_LIMIT).then_some(DEFAULT_OUTPUT_LIMIT);
            info.max_output = Some(stated.or(usual)?);
        }
        Failure::Final if error.mentions(EFFORT) => {
            info.thinking = without_refused_effort(error.server_words(), request)?;
        }
        _ => {}
    }
    (info != request.info).then_some(info)
}

fn refuses_images(error: &ModelError, info: ModelInfo) -> bool {
    // Any error may quote the name of a model that is known to see, such as `llama3.2-vision`.
    error.mentions(if info.sees_images == Some(true) { &["image"] } else { ABOUT_IMAGES })
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

/// Returns how many tokens an overflow says that the request had, without its reply.
pub fn stated_input(error: &ModelError) -> Option<u32> {
    let text = error.server_words();
    let after = BEFORE_INPUT.iter().find_map(|phrase| numbers(text.split_once(phrase)?.1).next());
    after.or_else(|| AFTER_INPUT.iter().find_map(|phrase| numbers(text.split_once(phrase)?.0).last()))
}

/// Returns the size that an overflow names, which some servers say nowhere else.
fn stated_window(text: &str) -> Option<u32> {
    let window = BEFORE_WINDOW.iter().find_map(|phrase| numbers(text.split_once(phrase)?.1).next());
    window.filter(|window| *window >= MIN_LIMIT)
}

/// Returns the model's controls without the effort that was refused. A refusal of an effort usually quotes those that
/// the model takes. If it quotes none, the model takes none.
fn without_refused_effort(text: &str, request: &ChatRequest) -> Option<Thinking> {
    let refused = request.fitted_reasoning().effort()?;
    let (known, off) = match request.info.thinking {
        Thinking::Present { efforts, off } => (efforts, off),
        _ => (None, OffSwitch::Missing),
    };
    let quoted: Vec<_> = text.split(['\'', '"', '`', '\\']).collect();
    let is_possible = |effort: &str| known.is_none_or(|known| known.names().contains(&effort));
    let efforts = Efforts::matching(|effort| effort != refused && quoted.contains(&effort) && is_possible(effort));
    Some(Thinking::Present { efforts: Some(efforts), off })
}
