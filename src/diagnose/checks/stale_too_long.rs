use super::*;
use crate::Millis;
use crate::diagnose::causes;
use crate::model::Segment;

pub(crate) static RULE: Rule = Rule {
    summary: "Replaced or deleted values have outlived their deadline",
    severity: "error against --max-stale, where the broker's clock or watching shows the age; warning on producers' \
               timestamps alone, and against max.compaction.lag.ms plus --grace",
    what: "Records are still readable although they were replaced longer ago than the deadline. The age counts \
           from the timestamp of the replacing record, or from the last marker before it if that is later. \
           A log append time, or a marker after it, shows the age by the broker's clock. The agent counts from when \
           it saw the replacing record, so event time does not mislead it.",
    why: "Deleted data that stays readable can break a promise of erasure. Kafka does not keep its own maximum \
          lag on an idle partition, behind a transaction, or when the cleaner has stalled.",
    fix: "Apply the fix of the cause that the finding names. The agent can nudge idle partitions for you.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    if case.facts.was_cleaned_since {
        return None;
    }
    let topic = case.topic;
    let asked = topic.context.max_stale.filter(|_| topic.is_meant_to_compact());
    let lag = topic.config.max_lag.limit().filter(|_| topic.config.compacts() == Some(true));
    let against_flag = asked.and_then(|limit| late(case, Severity::Error, "--max-stale", limit, 0));
    against_flag.or_else(|| late(case, Severity::Warning, "max.compaction.lag.ms", lag?, topic.context.grace))
}

fn late(
    case: &ReplicaCase<'_>,
    severity: Severity,
    name: &str,
    limit: Millis,
    grace: Millis,
) -> Option<Finding> {
    let deadline = case.now().saturating_sub(limit).saturating_sub(grace);
    let is_overdue = |replacement: &Replacement| replacement.time < deadline;
    let certain = oldest_certain(case).filter(is_overdue);
    let severity = if certain.is_some() { severity } else { severity.min(Severity::Warning) };
    let oldest = certain.or_else(|| oldest_claimed(case).filter(is_overdue))?;
    let overdue = case.facts.replaced.iter().filter(|replaced| replaced.latest < deadline);
    let count = overdue.map(|replaced| replaced.count).sum::<u64>().max(1);
    let cause = causes::of_segment(case, oldest.segment);
    let message = format!(
        "{} outlived {name} ({}). The oldest was replaced {} ago {}, and its cause is {}.",
        text::count(count, "superseded record"),
        text::span(limit),
        text::span(case.now().saturating_sub(oldest.time)),
        oldest.basis,
        cause.code.into_str(),
    );
    let finding = case
        .finding(Code::StaleTooLong, severity, count, message)
        .clears_after(cause.clears, cause.not_before);
    Some(finding.with_keys(cause.keys.into_iter().take(1).collect()).with_fix(cause.fix))
}

/// When a record of a segment replaced another.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Replacement {
    time: Millis,
    segment: usize,
    basis: &'static str,
}

fn oldest_claimed(case: &ReplicaCase<'_>) -> Option<Replacement> {
    let basis = "by the producer's timestamp, which may be event time";
    let claimed = |(segment, of): (usize, &Segment)| {
        Some(Replacement { time: of.replacements.as_ref()?.time()?, segment, basis })
    };
    case.facts.segments.iter().enumerate().filter_map(claimed).min()
}

/// A time by which the first replacement had surely been written.
fn oldest_certain(case: &ReplicaCase<'_>) -> Option<Replacement> {
    let segments = &case.facts.segments;
    let segment = segments.iter().position(|segment| segment.replacements.is_some())?;
    let (own, earliest) = (&segments[segment], segments[segment].replacements.as_ref()?.earliest);
    let at = |time: Option<Millis>, basis| Some(Replacement { time: time?, segment, basis });
    // `earliest` is never before a broker time that precedes its record, so a greater one follows the record.
    let follows = |time: &Millis| earliest.is_some_and(|earliest| *time > earliest);
    let in_own = [own.first_broker_time, own.last_broker_time].into_iter().flatten().find(follows);
    let in_later = || segments[segment + 1..].iter().find_map(|later| later.first_broker_time);
    [
        at(earliest.filter(|_| own.broker_timed), "by the broker's clock"),
        at(in_own.or_else(in_later), "or earlier, by the broker's clock"),
        at(case.facts.witness_seen_at, "or earlier, as it has been watched since"),
    ]
    .into_iter()
    .flatten()
    .min()
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_deleted_value_that_outlives_the_deadline_is_an_error() {
        let mut topic = Example::topic(&[("message.timestamp.type", "LogAppendTime")]);
        topic.options.max_stale = Some(HOUR);
        topic.write("a=1 a");
        assert_eq!(topic.finds(Code::StaleTooLong), None);
        topic.wait(2 * HOUR);
        assert_eq!(topic.finds(Code::StaleTooLong), Some((Error, 1)));
    }
}
