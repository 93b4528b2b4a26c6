//! Follows an address to its page. Each hop is allowed, looked up, judged and only then requested.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use url::Host;

use super::host_policy::{HostDecision, HostPolicy};
use super::parts::escape_control_tokens;
use crate::config::HostRule;
use crate::protocol::ApprovalRequest;
use crate::tools::{Context, Supervisor, ToolOutput, permit};
use crate::util::{blocking, counted, first_few};
use crate::web::address_guard::{is_private_host, unexpected_addresses};
use crate::web::{self, Body, Page, Reply, Route, WebUrl};

const MAX_REDIRECTS: usize = 10;
/// A name's owner chooses how many addresses it has, and a question has to stay readable.
const MAX_ADDRESSES: usize = 16;

/// Why there is no page.
pub enum Failure {
    /// A host was refused, or the user has stopped the work.
    Declined(Box<ToolOutput>),
    /// The server has answered with an error status, which `summary` names, and with this text, which may be empty.
    Status {
        summary: String,
        text: String,
    },
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// One call's way to its page.
pub struct Fetch<'a> {
    context: &'a Context,
    supervisor: &'a dyn Supervisor,
    hosts: &'a HostPolicy,
    /// What the user has said yes to during this call.
    granted: Vec<HostRule>,
    /// The host whose redirect is being followed.
    redirected_by: Option<Host>,
    /// The time that the user takes to answer does not count against this.
    time_left: Duration,
}

impl<'a> Fetch<'a> {
    pub fn new(context: &'a Context, supervisor: &'a dyn Supervisor) -> Self {
        let hosts = &context.exec_policy.web;
        Self { context, supervisor, hosts, granted: Vec::new(), redirected_by: None, time_left: hosts.timeout }
    }

    pub async fn run(mut self, mut url: WebUrl) -> Result<Page, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let addresses = self.allowed_addresses(&url).await?;
            self.supervisor.starting(None).await;
            let route = Route { addresses: &addresses, proxies: &self.hosts.proxies };
            match self.in_time(web::get(&url, route)).await?? {
                Reply::Body(body) => return self.convert(body, url).await,
                Reply::Error(status, body) => {
                    let summary = format!("{} answered {status}", url.host());
                    let text = self.error_text(body, url).await?;
                    return Err(Failure::Status { summary, text });
                }
                Reply::Redirect(location) => {
                    let target = url.join(&location, &self.context.exec_policy.keys);
                    let target = target.with_context(|| format!("a redirect by {} was not followed", url.host()))?;
                    self.redirected_by = Some(url.host().clone());
                    url = target;
                }
            }
        }
        Err(anyhow!("the page redirects more than {MAX_REDIRECTS} times").into())
    }

    /// Gets every approval that a request for `url` needs, and returns the addresses to connect to. There are none if
    /// only the proxy can find the host.
    async fn allowed_addresses(&mut self, url: &WebUrl) -> Result<Vec<IpAddr>, Failure> {
        let host = url.host();
        let decision = self.decide(host, url.port());
        if let HostDecision::Ask { may_save } = decision {
            let warning = if is_private_host(host) {
                "This host is on your own machine or a private network."
            } else {
                "The host learns all of this address, and its page goes to the model."
            };
            self.ask(url, format!("Fetch this page from {host}?"), warning, std::slice::from_ref(host), may_save)
                .await?;
        }
        let hosts = self.hosts;
        let mut addresses = match self.in_time(hosts.resolver.resolve(host)).await? {
            Ok(addresses) => addresses,
            Err(_) if web::proxy_for(url, &hosts.proxies).is_some() && !is_private_host(host) => {
                if decision == HostDecision::AllowedIfPublic {
                    let question = format!("Fetch this page from {host} through the proxy?");
                    let warning = "This host cannot be found from here, so it may be on the proxy's private network.";
                    self.ask(url, question, warning, std::slice::from_ref(host), true).await?;
                }
                return Ok(Vec::new());
            }
            Err(error) => return Err(error.into()),
        };
        addresses.truncate(MAX_ADDRESSES);
        self.allow_private_addresses(url, &addresses).await?;
        Ok(addresses)
    }

    /// Asks about those of a name's addresses that neither the name nor an entry of their own allows.
    async fn allow_private_addresses(&mut self, url: &WebUrl, addresses: &[IpAddr]) -> Result<(), Failure> {
        let mut unlisted = Vec::new();
        let mut may_save = true;
        for address in unexpected_addresses(url.host(), addresses) {
            let host = match address {
                IpAddr::V4(address) => Host::Ipv4(address),
                IpAddr::V6(address) => Host::Ipv6(address),
            };
            if let HostDecision::Ask { may_save: is_savable } = self.decide(&host, url.port()) {
                may_save &= is_savable;
                unlisted.push(host);
            }
        }
        if unlisted.is_empty() {
            return Ok(());
        }
        let found = first_few(unlisted.iter(), MAX_ADDRESSES);
        let warning = format!("{} leads to {found}, on your own machine or a private network.", url.host());
        self.ask(url, "Fetch this page from a private address?".to_owned(), &warning, &unlisted, may_save).await
    }

    fn decide(&self, host: &Host, port: u16) -> HostDecision {
        if self.granted.iter().any(|rule| rule.covers(host, port)) {
            return HostDecision::Listed;
        }
        self.hosts.decide(host, port, self.context.tool_state.policy())
    }

    /// Asks for `hosts`, showing all of `url`. A yes holds for the rest of the call.
    async fn ask(
        &mut self,
        url: &WebUrl,
        question: String,
        warning: &str,
        hosts: &[Host],
        may_save: bool,
    ) -> Result<(), Failure> {
        // The ports of a private host are different services, so a yes covers only one.
        let entry = |host: &Host| HostRule { host: host.clone(), port: is_private_host(host).then_some(url.port()) };
        let entries: Vec<_> = hosts.iter().map(entry).collect();
        let rules: Vec<_> = entries.iter().filter(|_| may_save).map(HostRule::to_string).collect();
        let mut caution = match &self.redirected_by {
            Some(host) => format!("{host} has redirected here. {warning}"),
            None => warning.to_owned(),
        };
        if may_save {
            caution += &format!(" Saving {} would always allow it in this workspace.", rules.join(" and "));
        }
        let text = url.url().to_string();
        let request = ApprovalRequest::External { question, text, is_json: false, caution, rules, is_fetch: true };
        let answer = permit(request, self.context, self.supervisor.approver()).await;
        answer.map_err(|refusal| Failure::Declined(Box::new(refusal)))?;
        self.granted.extend(entries);
        Ok(())
    }

    async fn convert(&mut self, body: Body, url: WebUrl) -> Result<Page, Failure> {
        let keys = self.context.exec_policy.keys.clone();
        let was_redirected = self.redirected_by.is_some();
        let stop = self.context.cancel.child_token();
        // A thread cannot be dropped as a future can, so it is told when nobody waits for it any more.
        let _stops_on_return = stop.clone().drop_guard();
        let conversion = blocking(move || {
            let Page { mut text, is_cut } = Page::from_body(&body, &url, &stop)?;
            // A server has chosen this address, so it goes inside the fence.
            if was_redirected {
                text.insert_str(0, &format!("Redirected to {}\n\n", url.url()));
            }
            // A key that two parts share could not be masked later.
            keys.mask(&mut text);
            Ok(Page { text: escape_control_tokens(&text), is_cut })
        });
        Ok(self.in_time(conversion).await??)
    }

    /// Returns the text of an error's body, which is empty if there is none that can be converted.
    async fn error_text(&mut self, body: Option<Body>, url: WebUrl) -> Result<String, Failure> {
        let Some(body) = body else { return Ok(String::new()) };
        match self.convert(body, url).await {
            Err(Failure::Error(_)) => Ok(String::new()),
            converted => converted.map(|page| page.text),
        }
    }

    /// Waits for `work`, unless the user stops it or the call's time runs out.
    async fn in_time<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let started = Instant::now();
        let cancel = &self.context.cancel;
        let result = cancel.run_until_cancelled(tokio::time::timeout(self.time_left, work)).await;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        match result.filter(|_| !cancel.is_cancelled()) {
            Some(Ok(value)) => Ok(value),
            Some(Err(_)) => {
                let limit = counted(self.hosts.timeout.as_secs() as usize, "second");
                Err(anyhow!("the page took more than {limit}, which is the web_fetch_timeout").into())
            }
            None => {
                let stopped = ToolOutput::failure("stopped", "the user stopped the work before the page had come.");
                Err(Failure::Declined(Box::new(stopped)))
            }
        }
    }
}
