use super::*;
use crate::diagnose::cleaner::Zone;

pub(crate) static RULE: Rule = Rule {
    summary: "There are more dirty keys than one pass can map",
    severity: "info",
    what: "In a scan, the part of the log that is surely dirty holds more distinct keys than a cleaner thread's \
           share of the dedupe buffer. In a cleaner log, a pass ended short of the offset that it set out for, \
           or shows 90% buffer use, the default limit.",
    why: "The rest waits for later passes, each of which rewrites the clean part of the log again. Nothing is \
          lost, and Kafka gives no warning.",
    fix: "Raise log.cleaner.dedupe.buffer.size. It is split between the threads, takes 24 bytes a key and comes \
          out of the heap.",
};

pub(super) fn check(case: &ReplicaCase<'_>) -> Option<Finding> {
    let is_compacted = case.topic.config.compacts() == Some(true);
    let capacity = case.broker.offset_map_capacity.filter(|keys| *keys > 0 && is_compacted)?;
    let zones = case.facts.segments.iter().zip(&case.view.segments);
    let dirty = zones.filter(|(_, (zone, _))| matches!(zone, Zone::Dirty | Zone::HeldBack | Zone::Active));
    let keys = Some(dirty.map(|(segment, _)| segment.latest_keys).sum()).filter(|keys| *keys > capacity)?;
    let broker = case.facts.replica.broker;
    let message = format!(
        "At least {} are dirty, and a pass on broker {broker} maps {}. Cleaning them takes {} passes or more.",
        text::count(keys, "key"),
        text::number(capacity),
        keys.div_ceil(capacity),
    );
    let fix = format!(
        "If its heap has room, multiply log.cleaner.dedupe.buffer.size of broker {broker} by {}.",
        keys.div_ceil(capacity)
    );
    let finding = case.finding(Code::DedupeBufferFull, Severity::Info, keys, message);
    Some(finding.clears(Clears::Unknown).advising(fix))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn a_buffer_with_room_for_two_keys_cannot_map_three() {
        // A key takes 24 bytes, and the map is filled to 90%.
        let topic = Example::topic(&[("log.cleaner.dedupe.buffer.size", "72")]);
        topic.write("a=1 b=1");
        assert_eq!(topic.finds(Code::DedupeBufferFull), None);
        topic.write("c=1");
        assert_eq!(topic.finds(Code::DedupeBufferFull), Some((Info, 3)));
    }
}
