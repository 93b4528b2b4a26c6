//! Takes what a server sends unasked. We offer a server nothing, not even roots.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, RunningService};
use rmcp::{RoleClient, Service};
use tokio_util::sync::CancellationToken;

/// Between two requests of ours, a server can send this many notifications, or a hundredth as many requests.
const MAX_UNASKED: usize = 50_000;

/// A protocol session that has got through its handshake, as rmcp runs it.
pub type Session = RunningService<RoleClient, Handler>;

/// Which of a server's lists have changed since we last read them.
#[derive(Default)]
pub struct ListChanges {
    pub tools: AtomicBool,
    pub prompts: AtomicBool,
    pub resources: AtomicBool,
}

impl ListChanges {
    fn flags(&self) -> [&AtomicBool; 3] {
        [&self.tools, &self.prompts, &self.resources]
    }

    pub fn any(&self) -> bool {
        self.flags().iter().any(|flag| flag.load(Ordering::Relaxed))
    }

    pub fn mark_all(&self) {
        for flag in self.flags() {
            flag.store(true, Ordering::Relaxed);
        }
    }
}

/// Marks every list as changed if it is dropped before `finish`, as when the user stops the work.
pub struct RefreshGuard<'a>(Option<&'a ListChanges>);

impl<'a> RefreshGuard<'a> {
    pub fn begin(changes: &'a ListChanges) -> Self {
        Self(Some(changes))
    }

    pub fn finish(mut self) {
        self.0 = None;
    }
}

impl Drop for RefreshGuard<'_> {
    fn drop(&mut self) {
        if let Some(changes) = self.0 {
            changes.mark_all();
        }
    }
}

/// Answers a server's own requests, notes its notifications, and notices if it floods us with either.
#[derive(Clone, Default)]
pub struct Handler {
    pub changes: Arc<ListChanges>,
    pub flooded: CancellationToken,
    unasked: Arc<AtomicUsize>,
}

impl Handler {
    pub fn new(changes: Arc<ListChanges>) -> Self {
        Self { changes, ..Self::default() }
    }

    pub fn expect_reply(&self) {
        self.unasked.store(0, Ordering::Relaxed);
    }

    pub fn note(&self, notification: &ServerNotification) {
        self.count(1);
        let flag = match notification {
            ServerNotification::ToolListChangedNotification(_) => &self.changes.tools,
            ServerNotification::PromptListChangedNotification(_) => &self.changes.prompts,
            ServerNotification::ResourceListChangedNotification(_) => &self.changes.resources,
            _ => return,
        };
        flag.store(true, Ordering::Relaxed);
    }

    fn count(&self, weight: usize) {
        if self.unasked.fetch_add(weight, Ordering::Relaxed) > MAX_UNASKED {
            self.flooded.cancel();
        }
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        self.count(100);
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.note(&notification);
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        let ours = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        InitializeRequestParams::new(ClientCapabilities::default(), ours)
            .with_protocol_version(ProtocolVersion::V_2025_11_25)
    }
}
