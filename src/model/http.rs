//! Requests to one provider's host.

use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Response};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::errors::ErrorContext;
use super::stream::{Decoder, Framing, Records, ReplyStream};
use super::{Failure, ModelError};
use crate::config::{ApiKeys, Kind, ProviderSettings, Proxies, Settings};
use crate::network;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The HTTP client for one provider, which adds its key and words its failures.
pub struct Http {
    pub server: ProviderSettings,
    keys: ApiKeys,
    read_timeout: Duration,
    proxies: Proxies,
    /// The client is built on first use, so that start-up does not pay for it.
    client: OnceCell<Client>,
    rate_limit: Mutex<Option<String>>,
}

impl Http {
    pub fn new(server: &ProviderSettings, settings: &Settings) -> Self {
        let server = server.clone();
        let keys = settings.keys.clone();
        let read_timeout = settings.read_timeout;
        Self {
            server,
            keys,
            read_timeout,
            proxies: settings.proxies.clone(),
            client: OnceCell::new(),
            rate_limit: Mutex::default(),
        }
    }

    pub fn context(&self, model: &str) -> ErrorContext {
        ErrorContext { server: self.server.clone(), keys: self.keys.clone(), model: model.to_owned(), is_lookup: false }
    }

    pub fn url(&self, path: &str) -> Url {
        self.server.host.endpoint(path)
    }

    /// Returns what the last reply said was left of the rate limit.
    pub fn rate_limit(&self) -> Option<String> {
        self.rate_limit.lock().clone()
    }

    fn headers(&self, context: &ErrorContext) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        let is_anthropic = self.server.kind == Kind::Anthropic;
        if is_anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        let (name, value) = match &self.server.key {
            None if self.server.is_official_host() => return Err(context.no_key("needs a key")),
            None => return Ok(headers),
            Some(key) if is_anthropic && !key.is_token => ("x-api-key", key.secret.clone()),
            // A password in the URL takes this header.
            Some(_) if self.server.host.password().is_some() => return Ok(headers),
            Some(key) => ("authorization", format!("Bearer {}", key.secret)),
        };
        let value = HeaderValue::try_from(value).ok().filter(|value| value.as_bytes().is_ascii());
        let mut value = value.ok_or_else(|| context.no_key("has a key with a character that no key has"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(headers)
    }

    async fn build_client(&self, context: &ErrorContext) -> Result<Client, ModelError> {
        let builder = network::client_for(&self.server.host, &self.proxies)
            .map_err(|cause| ModelError::new(Failure::Final, cause))?;
        let built = builder.default_headers(self.headers(context)?).read_timeout(self.read_timeout).build();
        built.map_err(|error| context.transport(&error))
    }

    async fn send(
        &self,
        context: &ErrorContext,
        url: Url,
        body: Option<&Value>,
        timeout: Option<Duration>,
    ) -> Result<Response, ModelError> {
        let client = self.client.get_or_try_init(|| self.build_client(context)).await?;
        let mut request = match body {
            Some(body) => client.post(url).json(body),
            None => client.get(url),
        };
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let response = request.send().await.map_err(|error| context.transport(&error))?;
        let status = response.status();
        let retry_after = retry_after(response.headers());
        if let Some(left) = rate_limit(response.headers()) {
            *self.rate_limit.lock() = Some(left);
        }
        if status.is_success() {
            return Ok(response);
        }
        let mut whole = Records::new(response, context.clone(), Framing::Whole);
        let text = tokio::time::timeout(LOOKUP_TIMEOUT, whole.next_text())
            .await
            .ok()
            .and_then(|text| text.ok()?)
            .unwrap_or_default();
        // A page of HTML says no more than its status.
        let body = serde_json::from_str(&text)
            .unwrap_or_else(|_| Some(text).filter(|text| !text.trim_start().starts_with('<')).into());
        let mut error = context.reported(Some(status), &body);
        error.retry_after = retry_after;
        Err(error)
    }

    /// Fetches one JSON value, within a short timeout. `model` is the one that the request concerns, if any.
    pub async fn look_up(&self, model: &str, url: Url, body: Option<Value>) -> Result<Value, ModelError> {
        let context = ErrorContext { is_lookup: true, ..self.context(model) };
        let value = read_json(self.send(&context, url, body.as_ref(), Some(LOOKUP_TIMEOUT)).await?, &context).await?;
        context.error_in(&value).map_or(Ok(value), Err)
    }

    pub async fn records(&self, context: ErrorContext, path: &str, body: &Value) -> Result<Records, ModelError> {
        let response = self.send(&context, self.url(path), Some(body), None).await?;
        let content_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
        let framing = match content_type.unwrap_or_default() {
            stated if stated.contains("event-stream") => Framing::events(),
            _ if body["stream"] == false => Framing::Whole,
            _ if context.is_ollama() => Framing::Lines,
            // Some servers cannot stream, and others report an error with status 200.
            stated if stated.contains("json") || stated.contains("html") => Framing::Whole,
            _ => Framing::events(),
        };
        Ok(Records::new(response, context, framing))
    }

    pub async fn reply(
        &self,
        model: &str,
        path: &str,
        body: &Value,
        decoder: impl Decoder + 'static,
    ) -> Result<ReplyStream, ModelError> {
        Ok(ReplyStream::new(self.records(self.context(model), path, body).await?, Box::new(decoder)))
    }
}

async fn read_json(response: Response, context: &ErrorContext) -> Result<Value, ModelError> {
    let whole = Records::new(response, context.clone(), Framing::Whole).next_text().await?;
    serde_json::from_str(&whole.unwrap_or_default()).map_err(|error| context.unexpected(&error))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let time = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || {
        Some(
            httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).unwrap_or_default(),
        )
    };
    time("retry-after-ms", 0.001).or_else(|| time("retry-after", 1.0)).or_else(date)
}

fn rate_limit(headers: &HeaderMap) -> Option<String> {
    let left = ["requests", "tokens"].map(|unit| {
        let names = [format!("x-ratelimit-remaining-{unit}"), format!("anthropic-ratelimit-{unit}-remaining")];
        let count: u64 = names.iter().find_map(|name| headers.get(name)?.to_str().ok()?.parse().ok())?;
        Some(format!("{count} {unit}"))
    });
    let left = left.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    (!left.is_empty()).then(|| format!("{left} left of the rate limit"))
}
