//! Carries out the interface's requests on worker threads, and replies with each request's id.

mod clipboard;
mod highlighting;

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use crate::ui::effect::{Reply, Request, RequestId};

const QUEUE: usize = 1024;

type Deliver = Arc<dyn Fn(RequestId, Reply) + Send + Sync>;

pub struct Services {
    clipboard: Worker<clipboard::Job>,
    highlighting: Worker<crate::ui::effect::HighlightRequest>,
}

impl Services {
    /// `deliver` is called on the workers' threads.
    pub fn new(deliver: impl Fn(RequestId, Reply) + Send + Sync + 'static) -> Self {
        let deliver: Deliver = Arc::new(deliver);
        Self {
            clipboard: Worker::new("clipboard", deliver.clone(), || Box::new(clipboard::worker())),
            highlighting: Worker::new("highlighter", deliver, || Box::new(highlighting::worker())),
        }
    }

    /// Never waits.
    pub fn request(&mut self, id: RequestId, request: Request) {
        match request {
            Request::Copy(text) => self.clipboard.give(id, clipboard::Job::Copy(text)),
            Request::Paste => self.clipboard.give(id, clipboard::Job::Paste),
            Request::Highlight(request) => self.highlighting.give(id, request),
        }
    }
}

type Handler<Job> = Box<dyn FnMut(Job) -> Reply>;

/// A thread that is started by its first job. Its handler is made there, so it need not be `Send`.
struct Worker<Job> {
    name: &'static str,
    deliver: Deliver,
    make_handler: fn() -> Handler<Job>,
    jobs: Option<SyncSender<(RequestId, Job)>>,
}

impl<Job: Send + 'static> Worker<Job> {
    fn new(name: &'static str, deliver: Deliver, make_handler: fn() -> Handler<Job>) -> Self {
        Self { name, deliver, make_handler, jobs: None }
    }

    fn give(&mut self, id: RequestId, job: Job) {
        let jobs = self.jobs.get_or_insert_with(|| {
            let (jobs, queue) = mpsc::sync_channel(QUEUE);
            let (deliver, make_handler) = (self.deliver.clone(), self.make_handler);
            // A thread that cannot start drops its queue, which the send below reports.
            let _ = std::thread::Builder::new().name(self.name.to_owned()).spawn(move || {
                let mut handle = make_handler();
                queue.into_iter().for_each(|(id, job)| deliver(id, handle(job)));
            });
            jobs
        });
        if jobs.try_send((id, job)).is_err() {
            (self.deliver)(id, Reply::Failed(format!("The {} is not responding", self.name)));
        }
    }
}
