//! The decision whether a host may be asked for a page.

use std::time::Duration;

use parking_lot::RwLock;
use url::Host;

use crate::config::{HostRule, Proxies, Settings};
use crate::protocol::{Permission, Policy};
use crate::web::Resolver;
use crate::web::address_guard::is_private_host;

/// The hosts that one workspace may fetch from, and the way to them. The default allows none, and no time.
#[derive(Default)]
pub struct HostPolicy {
    pub configured: Vec<HostRule>,
    /// The hosts that the user has saved for this workspace.
    saved: RwLock<Vec<HostRule>>,
    /// All commands were allowed at the launch, and not only by an answer about one of them.
    allows_all_commands: bool,
    pub resolver: Resolver,
    pub(super) proxies: Proxies,
    pub(super) timeout: Duration,
}

/// Whether a host may be asked for a page, and why.
#[derive(Debug, PartialEq)]
pub enum HostDecision {
    /// An entry names it.
    Listed,
    /// `--yes` covers it, as long as it turns out to be public.
    AllowedIfPublic,
    /// The user has to be asked, and may save an entry if `may_save`.
    Ask { may_save: bool },
}

impl HostPolicy {
    pub fn new(settings: &Settings) -> Self {
        Self {
            configured: settings.web.allowed.clone(),
            saved: RwLock::default(),
            allows_all_commands: settings.commands == Permission::Allow,
            resolver: Resolver::default(),
            proxies: settings.proxies.clone(),
            timeout: settings.web.timeout,
        }
    }

    pub fn set_saved(&self, hosts: Vec<HostRule>) {
        *self.saved.write() = hosts;
    }

    /// Decides from the host's name or address alone, since looking a name up would already tell it to others.
    pub fn decide(&self, host: &Host, port: u16, policy: Policy) -> HostDecision {
        let is_listed = self.configured.iter().chain(self.saved.read().iter()).any(|rule| rule.covers(host, port));
        let allows_commands = self.allows_all_commands && policy.commands == Permission::Allow;
        if policy.each_command || policy.is_relayed {
            HostDecision::Ask { may_save: false }
        } else if is_listed {
            HostDecision::Listed
        } else if allows_commands && Self::yes_would_cover(host, policy) {
            HostDecision::AllowedIfPublic
        } else {
            HostDecision::Ask { may_save: true }
        }
    }

    /// Returns whether `--yes` covers a host. It does only where a command could reach that host unasked too.
    pub fn yes_would_cover(host: &Host, policy: Policy) -> bool {
        let confines_commands = policy.sandboxed || policy.read_only || policy.commands == Permission::Deny;
        !confines_commands && !is_private_host(host)
    }
}
