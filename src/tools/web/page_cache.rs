//! Keeps the latest pages, so that a later part needs neither a request nor a question.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::web::{Page, WebUrl};

const MAX_PAGES: usize = 8;

/// One conversation's pages by the address that was asked for, the newest first.
#[derive(Default)]
pub struct PageCache(VecDeque<(WebUrl, Arc<Page>)>);

impl PageCache {
    pub fn get(&self, url: &WebUrl) -> Option<Arc<Page>> {
        self.0.iter().find(|(own, _)| own == url).map(|(_, page)| page.clone())
    }

    pub fn insert(&mut self, url: WebUrl, page: Arc<Page>) {
        self.0.retain(|(own, _)| *own != url);
        self.0.push_front((url, page));
        self.0.truncate(MAX_PAGES);
    }
}
