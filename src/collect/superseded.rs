//! The records that were replaced below a given offset, which `--compacted` must see gone.

use crate::Offset;
use crate::keys::{KeyIndex, Latest};
use crate::model::{Fenced, Removable};
use crate::scan::{Collector, ScannedRecord};

impl Collector for Fenced {
    type Output = Self;

    #[inline]
    fn record(&mut self, scanned: &ScannedRecord<'_>) {
        if let Some(replaced) = scanned.replaces {
            self.replaced(replaced, scanned.record.offset);
        }
    }

    fn finish(&mut self, _: &KeyIndex) -> Self {
        *self
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, by: Offset) {
        if self.fence.is_none_or(|fence| by < fence) {
            self.superseded += 1;
            self.last = self.last.max(Some((by, replaced.offset)));
        }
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
        if let Some(replaced) = scanned.replaces {
            self.replaced(replaced, scanned.record.offset);
        }
    }

    fn finish(&mut self, _: &KeyIndex) -> Self {
        *self
    }

    fn allows_spilling(&self) -> bool {
        true
    }

    #[inline]
    fn replaced(&mut self, replaced: Latest, by: Offset) {
        self.below_fence.replaced(replaced, by);
        self.highest = self.highest.max(Some(replaced.offset));
    }

    fn merge(whole: &mut Self, share: Self) {
        Fenced::merge(&mut whole.below_fence, share.below_fence);
        whole.highest = whole.highest.max(share.highest);
    }
}
