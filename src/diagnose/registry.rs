//! Every rule, in the order of the manual.

use super::{assertions, causes, checks, consumers, groups, logs};
use crate::model::Rule;

pub(crate) static RULES: &[&Rule] = &[
    &causes::policy_not_compact::RULE,
    &causes::cleaner_disabled::RULE,
    &causes::record_too_large::RULE,
    &causes::hung_transaction::RULE,
    &causes::future_timestamp::RULE,
    &causes::active_segment::RULE,
    &causes::open_transaction::RULE,
    &causes::min_lag::RULE,
    &causes::dirty_ratio::RULE,
    &causes::undetermined::RULE,
    &causes::cleaner_stalled::RULE,
    &causes::awaiting_cleaner::RULE,
    &checks::corrupt_batch::RULE,
    &checks::replica_diverged::RULE,
    &checks::key_split::RULE,
    &checks::lookalike_key::RULE,
    &checks::stale_too_long::RULE,
    &checks::fake_tombstone::RULE,
    &checks::null_key::RULE,
    &checks::disk_headroom::RULE,
    &logs::rules::DEDUPE_BUFFER_FULL,
    &checks::retention_deletes_latest::RULE,
    &checks::tombstones_never_expire::RULE,
    &checks::no_timestamps::RULE,
    &checks::unique_keys::RULE,
    &consumers::RULE,
    &groups::BELOW_LOG_START,
    &groups::EXPIRES_FIRST,
    &assertions::rules::NOT_COMPACTED,
    &assertions::rules::NOTHING_WAS_COMPACTED,
    &assertions::rules::MISSING_KEY,
    &assertions::rules::UNEXPECTED_KEY,
    &assertions::rules::WRONG_VALUE,
    &assertions::rules::STILL_READABLE,
    &assertions::rules::NO_KEY_MATCHED,
    &assertions::rules::TOPIC_NOT_READ,
    &assertions::rules::PATTERN_MATCHED_NOTHING,
    &logs::rules::UNCLEANABLE_PARTITION,
    &logs::rules::CLEANER_THREAD_DIED,
    &logs::rules::LOG_DIR_OFFLINE,
    &logs::rules::CLEANER_NO_PROGRESS,
    &logs::rules::COMPACTION_FAILED,
    &logs::rules::KEYLESS_RECORDS_DROPPED,
    &logs::rules::CHECKPOINT_RESET,
    &logs::rules::COMPACTION_OVERDUE,
];

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use crate::model::Code;

    #[test]
    fn each_code_has_one_rule() {
        assert_eq!(Vec::from_iter(super::RULES.iter().map(|rule| rule.code)), Code::VARIANTS);
    }
}
