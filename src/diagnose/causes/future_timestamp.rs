use super::*;
use crate::diagnose::Owner;

/// The least `segment.bytes` that Kafka 4 takes. Below it, older brokers refuse batches of the usual size.
const SMALLEST_SEGMENT: u64 = 1 << 20;

pub(crate) static RULE: Rule = Rule {
    summary: "A timestamp in the future holds segments back",
    severity: "warning",
    what: "A record is dated more than a minute ahead of this machine's clock. Either it opens the active \
           segment, or it lies in a dirty segment of a topic with min.compaction.lag.ms.",
    why: "Kafka takes a segment's age from record timestamps. One that starts in the future does not roll by \
          time, and one that ends there keeps itself and all later segments within min.compaction.lag.ms.",
    fix: "Correct the producer's clock or unit, and refuse such records with message.timestamp.after.max.ms. \
          Setting min.compaction.lag.ms=0 frees closed segments. An active one rolls once the time has \
          come, or by segment.bytes if it holds 1 MiB or more.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let ahead = |timestamp: i64| {
        let by = text::span(timestamp.saturating_sub(blocked.case.now()));
        format!("{}, which is {by} ahead", text::instant(timestamp))
    };
    let mend =
        Fix::advice("Correct the producer's clock, or the unit of its timestamps: Kafka takes milliseconds.");
    let warning = |because: &str| blocked.finding(Code::FutureTimestamp, Severity::Warning, because);
    match blocked.hold() {
        Some(Obstacle::FutureLag { timestamp, until }) => {
            let because = format!(
                "a record is dated {}. Until min.compaction.lag.ms after that, the cleaner leaves its segment and \
                 all later ones alone.",
                ahead(timestamp)
            );
            let why = "Lift min.compaction.lag.ms until the next pass is over.";
            let lift = (blocked.case.topic.owner != Some(Owner::Streams))
                .then(|| blocked.set(why, "min.compaction.lag.ms", 0));
            warning(&because).clears_after(Clears::Unknown, until).with_fix(lift).with_fix([mend])
        }
        _ => {
            let because = format!(
                "the active segment starts with a record dated {}. Writes before that time roll it only by size.",
                ahead(blocked.first_segment().map_or(0, |segment| segment.first_timestamp))
            );
            let bytes = blocked.first_segment().map_or(0, |segment| segment.bytes);
            let by_size = match blocked.case.topic.config.segment_bytes {
                Some(limit) if limit <= bytes => {
                    Fix::advice("It is past segment.bytes, so the next write rolls it.")
                }
                _ if bytes >= SMALLEST_SEGMENT => {
                    let why =
                        "Lower segment.bytes below the segment's size, so that the next write rolls it.";
                    blocked.set(why, "segment.bytes", SMALLEST_SEGMENT)
                }
                _ => Fix::advice(format!(
                    "No setting rolls it now: it holds {}, and segment.bytes cannot safely be less than 1 MiB. Check \
                     again once it holds that much, or wait for that date.",
                    text::size(bytes)
                )),
            };
            warning(&because).clears(Clears::NeedsWrite).with_fix([by_size, mend])
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_segment_that_starts_in_the_future_does_not_roll_by_time() {
        let topic = Example::topic(&[]);
        let soon = topic.now() + 30 * MINUTE;
        topic.log(|log| log.append([NewRecord::new("a", "1").at(soon)]));
        topic.write("a=2");
        assert_eq!(topic.finds(Code::FutureTimestamp), Some((Warning, 1)));
        topic.wait(HOUR);
        assert_eq!(topic.finds(Code::FutureTimestamp), None);
    }
}
