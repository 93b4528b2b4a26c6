//! The commands that report on the session, name it and trace it.

use super::{Parsed, at_once, done};
use super::{REPORT_QUERY_TIMEOUT, reports};
use crate::agent::models::costs;

pub fn status(_: &str) -> Parsed {
    at_once(|cx| {
        let journal = cx.session.journal.clone();
        let model = cx.session.model.active.clone();
        cx.output_later(async move {
            let quota = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.provider.quota());
            // Before the first request, the server has yet to be asked about the model.
            let setup = tokio::time::timeout(REPORT_QUERY_TIMEOUT, model.setup());
            let (quota, _) = tokio::join!(quota, setup);
            let journal = &mut *journal.lock();
            model.show_context(journal);
            Ok(reports::status(&model, quota.ok().flatten(), journal))
        })
    })
}

pub fn cost(_: &str) -> Parsed {
    at_once(|cx| Ok(Some(costs::report(&cx.session.model.active, cx.journal.header().accounting))))
}

pub fn session(_: &str) -> Parsed {
    at_once(|cx| Ok(Some(reports::session(&cx.session.model.active, cx.journal))))
}

pub fn rename(title: &str) -> Parsed {
    let mut title = title.to_owned();
    at_once(move |cx| {
        cx.session.services.settings.keys.mask(&mut title);
        cx.journal.rename(&title)?;
        done("Renamed the session")
    })
}

pub fn debug(_: &str) -> Parsed {
    at_once(|cx| {
        let tracer = &cx.session.services.tracer;
        let toggled = tracer.toggle(&cx.session.id);
        cx.journal.update_status(|status| status.is_tracing = tracer.is_recording());
        Ok(Some(reports::trace(toggled?)))
    })
}
