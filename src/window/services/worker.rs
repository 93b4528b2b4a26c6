//! A thread that is started by its first job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use crate::ui::effect::{Reply, RequestId};
use crate::util::crash_text;

const MAX_QUEUED_JOBS: usize = 1024;

/// The callback that takes a worker's reply to the interface.
pub type Deliver = Arc<dyn Fn(RequestId, Reply) + Send + Sync>;

/// A queue of jobs, and the thread that does them in order.
pub struct Worker<Job> {
    name: &'static str,
    deliver: Deliver,
    jobs: SyncSender<(RequestId, Job, Deliver)>,
    unstarted: Option<Box<dyn FnOnce() + Send>>,
    thread: Option<JoinHandle<()>>,
}

impl<Job: Send + 'static> Worker<Job> {
    /// Makes a worker, without starting it. The handler is made on the thread, so it need not be `Send`.
    pub fn new<Handler: FnMut(Job) -> Reply>(
        name: &'static str,
        deliver: Deliver,
        make_handler: impl FnOnce() -> Handler + Send + 'static,
    ) -> Self {
        let (jobs, queue) = mpsc::sync_channel::<(_, _, Deliver)>(MAX_QUEUED_JOBS);
        let work = move || {
            let mut handle = make_handler();
            for (id, job, reply) in queue {
                let result = catch_unwind(AssertUnwindSafe(|| handle(job)));
                reply(id, result.unwrap_or_else(|panic| Reply::Failed(crash_text(&*panic))));
            }
        };
        Self { name, deliver, jobs, unstarted: Some(Box::new(work)), thread: None }
    }

    pub fn submit(&mut self, id: RequestId, job: Job) {
        if let Some(work) = self.unstarted.take() {
            // A thread that cannot start drops its queue, which the send below reports.
            self.thread = std::thread::Builder::new().name(self.name.to_owned()).spawn(work).ok();
        }
        if self.jobs.try_send((id, job, self.deliver.clone())).is_err() {
            (self.deliver)(id, Reply::Failed(format!("The {} is not responding", self.name)));
        }
    }

    /// Swaps the threads of two workers. Each worker still delivers its replies where it did.
    pub fn swap_threads(&mut self, other: &mut Self) {
        std::mem::swap(self, other);
        std::mem::swap(&mut self.deliver, &mut other.deliver);
    }

    /// Waits until the jobs given so far are done. Any later job fails.
    pub fn finish(&mut self) {
        // Dropping the only sender ends the thread's loop.
        self.jobs = mpsc::sync_channel(0).0;
        if let Some(thread) = self.thread.take() {
            // A job that has panicked has had its answer already.
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_panics_fails_alone() {
        let (sender, replies) = mpsc::channel();
        let deliver = Arc::new(move |_, reply| sender.send(reply).unwrap());
        let mut worker = Worker::new("test", deliver, || |fails| if fails { panic!("no") } else { Reply::Done });
        for fails in [true, false] {
            worker.submit(RequestId(0), fails);
        }
        worker.finish();
        drop(worker);
        assert_eq!(Vec::from_iter(replies), [Reply::Failed("zcoder-gui has a bug: no".into()), Reply::Done]);
    }
}
