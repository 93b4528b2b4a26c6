//! Hands tasks between one user's instances on one machine, over Unix sockets.

mod inbox;
mod registry;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use inbox::{Inbox, Task};
use parking_lot::{Mutex, MutexGuard};
pub use registry::Manifest;
use registry::Registry;
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::{RelaySettings, Settings};
use crate::util::unix_time;

const MAX_SOCKET_PATH_BYTES: usize = 100;
const MAX_CONNECTIONS: usize = 64;
/// The pause after a failure to accept a connection, such as for want of descriptors.
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);

/// This instance's end of the relay: it listens for tasks, and finds and writes to other instances.
pub struct Relay {
    pub id: String,
    pub arrived: Notify,
    limits: RelaySettings,
    registry: Registry,
    /// The manifest as it was last published.
    manifest: Mutex<Manifest>,
    inbox: Mutex<Inbox>,
    sent: AtomicU64,
    stopped: CancellationToken,
}

impl Relay {
    /// Starts listening. Other instances find this one from the first [`publish`](Self::publish) until
    /// [`stop`](Self::stop).
    pub fn start(limits: &RelaySettings, settings: &Settings) -> Result<Arc<Self>> {
        let registry = Registry::open(&limits.folder, settings.users_home.as_deref())?;
        let pid = std::process::id();
        let id = format!("{pid}-{}", fastrand::u32(100_000..1_000_000));
        let socket = registry.socket(&id);
        ensure!(
            socket.as_os_str().len() <= MAX_SOCKET_PATH_BYTES,
            "the path {socket:?} is too long for a socket; set ZCODER_RELAY_DIR"
        );
        let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen at {socket:?}"))?;
        let manifest = Manifest {
            protocol: 1,
            instance_id: id.clone(),
            pid,
            started_at: unix_time().as_secs(),
            project: settings.project(),
            workspace: settings.workspace.to_string_lossy().into_owned(),
            profile: settings.profile.name().to_owned(),
            socket,
            ..Manifest::default()
        };
        let relay = Arc::new(Self {
            id,
            arrived: Notify::new(),
            limits: limits.clone(),
            registry,
            manifest: manifest.into(),
            inbox: Mutex::default(),
            sent: AtomicU64::new(0),
            stopped: CancellationToken::new(),
        });
        relay.inbox().is_paused = limits.starts_paused;
        tokio::spawn(relay.stopped.clone().run_until_cancelled_owned(relay.clone().listen(listener)));
        Ok(relay)
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.registry.remove(&self.id);
    }

    pub fn is_reachable(&self) -> bool {
        self.registry.socket(&self.id).exists()
    }

    pub fn folder(&self) -> &Path {
        &self.registry.folder
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock()
    }

    fn manifest(&self) -> MutexGuard<'_, Manifest> {
        self.manifest.lock()
    }

    /// Writes the manifest if it has changed, and so fails only once for each change.
    pub fn publish(&self, session: &str, model: &str) -> Result<()> {
        let state = self.inbox().state();
        let mut manifest = self.manifest();
        if [&manifest.session_id, &manifest.model, &manifest.state] == [session, model, state] {
            return Ok(());
        }
        manifest.session_id = session.to_owned();
        manifest.model = model.to_owned();
        manifest.state = state.to_owned();
        self.registry.publish(&manifest).with_context(|| format!("cannot write to {:?}", self.folder()))
    }

    async fn listen(self: Arc<Self>, listener: UnixListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => _ = connections.spawn(self.clone().answer(stream)),
                    Err(_) => tokio::time::sleep(ACCEPT_RETRY_PAUSE).await,
                },
            }
        }
    }

    async fn answer(self: Arc<Self>, mut stream: UnixStream) {
        let read = tokio::time::timeout(self.limits.io_timeout, wire::read(&mut stream, self.limits.max_bytes)).await;
        let request = read.ok().and_then(Result::ok).unwrap_or_default();
        let ack = self.inbox().receive(&request, &self.id, &self.registry, &self.limits);
        if ack["status"] == "accepted" {
            self.arrived.notify_one();
        }
        // A sender that misses it asks again, and hears "duplicate".
        let _ = tokio::time::timeout(self.limits.io_timeout, wire::write(&mut stream, &ack)).await;
    }

    fn message(&self, kind: &str, target: &str) -> Value {
        let id = format!("{}-{}", self.id, self.sent.fetch_add(1, Ordering::Relaxed) + 1);
        json!({"protocol": 1, "type": kind, "message_id": id, "target_instance_id": target, "sender_instance_id": self.id})
    }

    /// Returns the peer with the state that it answers, or `None` if it does not. What a killed instance has left
    /// behind is removed.
    async fn ping(&self, peer: Manifest) -> Option<Manifest> {
        let ack = wire::ask(&peer.socket, &self.message("ping", &peer.instance_id), &self.limits).await;
        if ack.is_err() && !peer.is_alive() {
            self.registry.remove(&peer.instance_id);
        }
        let ack = ack.ok().filter(|ack| ack["status"] == "pong")?;
        Some(Manifest { state: ack["state"].as_str()?.to_owned(), ..peer })
    }

    pub fn has_peers(&self) -> bool {
        self.registry.all().iter().any(|manifest| manifest.instance_id != self.id)
    }

    pub async fn peer(&self, id: &str) -> Option<Manifest> {
        self.ping(self.registry.read(id).filter(|_| id != self.id)?).await
    }

    pub async fn peers(self: &Arc<Self>) -> Vec<Manifest> {
        let others = self.registry.all().into_iter().filter(|peer| peer.instance_id != self.id);
        let pings: JoinSet<_> =
            others.map(|peer| (self.clone(), peer)).map(async |(relay, peer)| relay.ping(peer).await).collect();
        let mut peers: Vec<_> = pings.join_all().await.into_iter().flatten().collect();
        peers.sort_by(|a, b| (&a.project, a.pid).cmp(&(&b.project, b.pid)));
        peers
    }

    /// Returns the request that hands `body` to `peer`, if it is within the limits.
    pub fn task_request(&self, peer: &Manifest, body: &str) -> Result<Value> {
        let RelaySettings { max_bytes, max_characters, .. } = &self.limits;
        let own = self.manifest();
        ensure!(body.chars().count() <= *max_characters, "the message is longer than {max_characters} characters");
        let mut request = self.message("enqueue", &peer.instance_id);
        request["sender_pid"] = own.pid.into();
        request["created_at"] = unix_time().as_secs().into();
        request["body"] = body.into();
        request["sender_project"] = own.project.as_str().into();
        request["sender_workspace"] = own.workspace.as_str().into();
        ensure!(request.to_string().len() <= *max_bytes, "the message comes to more than {max_bytes} bytes");
        Ok(request)
    }

    /// Sends a task, and returns its place in the peer's queue if the peer says.
    pub async fn send(&self, peer: &Manifest, request: &Value) -> Result<Option<u64>> {
        let ack = match wire::ask(&peer.socket, request, &self.limits).await {
            Err(_) => wire::ask(&peer.socket, request, &self.limits).await,
            ack => ack,
        };
        let ack = ack.context("the agent did not confirm it, so it may or may not have arrived")?;
        match ack["status"].as_str().unwrap_or_default() {
            "accepted" | "duplicate" => Ok(ack["queue_position"].as_u64().filter(|position| *position > 0)),
            "paused" => bail!("not delivered: that agent takes no tasks now"),
            "full" => bail!("not delivered: that agent's queue is full"),
            status => bail!("not delivered: that agent answers {status:?}"),
        }
    }
}
