use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "Too little of the log is dirty for the cleaner to choose it",
    severity: "info",
    what: "Wherever the cleaner point lies, the bytes that a pass could take are no more than \
           min.cleanable.dirty.ratio of the log, and none of them is past max.compaction.lag.ms.",
    why: "A pass rewrites the whole log, so the cleaner waits until that pays. On a large, quiet topic one \
          delete can wait for ever.",
    fix: "Set max.compaction.lag.ms, which forces a pass once a closed dirty segment is that old.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let threshold = blocked.case.topic.config.dirty_ratio.unwrap_or(1.0);
    let (clears, not_before) = match blocked.hold() {
        Some(Obstacle::Ratio { forced_at: Some(time), may_rise }) => {
            let clears = if blocked.case.view.may_stop_short { Clears::Unknown } else { Clears::ByItself };
            (clears, (!may_rise).then_some(time))
        }
        _ if threshold >= 1.0 => (Clears::NeedsAction, None),
        Some(Obstacle::Ratio { may_rise: false, .. }) => (Clears::NeedsWrite, None),
        _ => (Clears::Unknown, None),
    };
    let forced = not_before.map(|time| {
        format!(" Unless more is written, max.compaction.lag.ms forces one at {}.", text::instant(time))
    });
    let because = format!(
        "the dirty ratio is {}, and a pass needs more than min.cleanable.dirty.ratio, which is {threshold}.{}",
        blocked.ratio(),
        forced.unwrap_or_default(),
    );
    let finding = blocked.note(Code::DirtyRatio, &because).clears_after(clears, not_before);
    match forecast::clears_in(blocked) {
        None => finding.with_fix(force_a_pass(blocked)),
        expected_in => Finding { expected_in, ..finding }.with_fix(forecast::sooner(blocked, expected_in)),
    }
}

/// A segment that starts with no timestamp, or with one that lies ahead, never reaches a maximum lag.
pub(super) fn force_a_pass(blocked: &BlockedRecords<'_>) -> Option<Fix> {
    match blocked.first_segment()?.first_timestamp {
        first if (1..=blocked.case.now()).contains(&first) => blocked.lower_max_lag("which forces a pass"),
        _ => Some(blocked.drop_ratio()),
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn one_update_in_a_large_clean_log_is_not_worth_a_pass() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 b=1 c=1 d=1 e=1 e=2 f=1");
        topic.clean();
        topic.set("min.cleanable.dirty.ratio", "0.9");
        topic.write("a=2 g=1");
        assert_eq!(topic.finds(Code::DirtyRatio), Some((Info, 1)));
        topic.set("min.cleanable.dirty.ratio", "0.01");
        assert_eq!(topic.finds(Code::DirtyRatio), None);
    }
}
