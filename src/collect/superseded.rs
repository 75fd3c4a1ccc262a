//! The records that were replaced below a given offset, which `--compacted` must see gone.

use crate::Offset;
use crate::keys::KeyIndex;
use crate::scan::{Collector, ScannedRecord};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Fenced {
    /// Later replacements do not count. Without a fence, all do.
    pub fence: Option<Offset>,
    pub superseded: u64,
    /// The last replacing record below the fence, and the one that it replaces.
    pub last: Option<(Offset, Offset)>,
}

impl Fenced {
    /// A record that was replaced below the fence.
    pub fn witness(&self) -> Option<Offset> {
        self.last.map(|(_, replaced)| replaced)
    }
}

impl Collector for Fenced {
    type Output = Self;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        let offset = scanned.record.offset;
        if let Some(replaced) = scanned.replaces.filter(|_| self.fence.is_none_or(|fence| offset < fence)) {
            self.superseded += 1;
            self.last = Some((offset, replaced.offset));
        }
    }

    fn finish(&mut self, _: &KeyIndex) -> Self {
        *self
    }

    fn merge(whole: &mut Self, share: Self) {
        whole.superseded += share.superseded;
        whole.last = whole.last.max(share.last);
    }
}
