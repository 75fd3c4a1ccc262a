//! The records that were replaced below a given offset, which `--compacted` must see gone.

use crate::keys::KeyIndex;
use crate::model::{Fenced, Removable};
use crate::scan::{Collector, ScannedRecord};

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

impl Collector for Removable {
    type Output = Self;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        self.below_fence.record(scanned);
        self.highest = self.highest.max(scanned.replaces.map(|replaced| replaced.offset));
    }

    fn finish(&mut self, _: &KeyIndex) -> Self {
        *self
    }

    fn merge(whole: &mut Self, share: Self) {
        Fenced::merge(&mut whole.below_fence, share.below_fence);
        whole.highest = whole.highest.max(share.highest);
    }
}
