use super::*;
use crate::diagnose::cleaner::{self};
use crate::diagnose::nudge::{Guard, Risk, Risks};
use crate::model::TRANSACTIONS_TOPIC;

/// A segment without timestamps that rolls after longer than this is not worth waiting for.
const SHORT_ROLL: Millis = 60_000;

pub(crate) static RULE: Rule = Rule {
    summary: "The newer record is in the segment that is still being written",
    severity: "info",
    what: "The record that replaces the old one lies in the active segment. On Redpanda, which does not show \
           its segments, what the present leader has written is too small and too young to have rolled.",
    why: "The cleaner reads only closed segments. Kafka closes one only when something is appended, so an idle \
          topic never compacts, whatever segment.ms and max.compaction.lag.ms say. Redpanda closes it on the \
          clock, after ten minutes at the least.",
    fix: "Set max.compaction.lag.ms so that the segment is due, then write to the partition. `cleanpoint \
          nudge` does that without a record. On Redpanda, lower segment.ms and wait.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let (rolls_at, then_cleaned) = match blocked.hold() {
        Some(Obstacle::Active { rolls_at, then_cleaned }) => (rolls_at, then_cleaned),
        _ => (None, false),
    };
    match blocked.case.topic.dialect {
        Dialect::Redpanda => on_redpanda(blocked, rolls_at, then_cleaned),
        _ => on_kafka(blocked, rolls_at),
    }
}

fn on_kafka(blocked: &BlockedRecords<'_>, rolls_at: Option<Millis>) -> Finding {
    let case = blocked.case;
    let config = &case.topic.config;
    let is_due = rolls_at.is_some_and(|time| time < case.now());
    let by_size = config.segment_bytes.map(|bytes| format!("one that takes it past {}", text::size(bytes)));
    let by_broker_clock = config.roll_after.limit().filter(|_| is_untimed(blocked));
    let which_write = match (rolls_at, by_size) {
        _ if by_broker_clock.is_some() => format!(
            "It starts without a timestamp, so any write will, once the broker has had it open for {}",
            text::span(by_broker_clock.unwrap_or_default())
        ),
        _ if is_due => "It is due, so the next write with a current timestamp will".to_owned(),
        (Some(time), Some(size)) => format!("The first write after {} will, or {size}", text::instant(time)),
        (Some(time), None) => format!("The first write after {} will", text::instant(time)),
        (None, Some(size)) => format!("It takes {size}"),
        (None, None) => "When it is due is not known".to_owned(),
    };
    let expected_in = forecast::clears_in(blocked);
    let is_trimmed = config.deletes() == Some(true) && config.retention.limit().is_some();
    let waiting = match expected_in.is_some() || is_trimmed || case.topic.is_busy {
        true => "Only a write closes a segment.",
        false => "Waiting will not help: only a write closes a segment.",
    };
    let because = format!(
        "the newer record is in the active segment, which the cleaner never reads. {waiting} {which_write}."
    );

    let segment = blocked.first_segment();
    let of_age = segment
        .zip(config.min_lag.filter(|lag| *lag > 0))
        .map(|(s, lag)| s.max_timestamp.saturating_add(lag));
    let of_age = of_age.filter(|time| *time > case.now());
    let is_ready = is_due && cleaner::pass_follows_roll(&case.log()) == Some(true);
    let (settings, roll_after) =
        if is_ready { (Vec::new(), config.roll_after.limit()) } else { make_due(blocked) };
    let nudge = match case.topic.facts.name() {
        TRANSACTIONS_TOPIC => Fix::advice(
            "Wait for the next transaction whose id belongs to this partition. No client can write here.",
        ),
        _ if settings.is_empty() => nudge(blocked, of_age, roll_after).destroying(blocked.lost_to_a_pass()),
        _ => nudge(blocked, of_age, roll_after),
    };
    let finding = blocked.note(Code::ActiveSegment, &because).clears_after(Clears::NeedsWrite, of_age);
    match expected_in {
        // The writes close the segment, and a nudge before it is due would do nothing.
        Some(_) => Finding { expected_in, ..finding }.with_fix(forecast::sooner(blocked, expected_in)),
        None if case.topic.is_busy && !settings.is_empty() => {
            finding.with_fix(settings).with_fix(case.topic.compact_now())
        }
        None => finding.with_fix(settings).with_fix([nudge]),
    }
}

fn is_untimed(blocked: &BlockedRecords<'_>) -> bool {
    blocked.first_segment().is_some_and(|segment| segment.first_timestamp < 0)
}

/// The settings under which the segment is due and is cleaned once closed, and the age at which it then rolls.
pub(super) fn make_due(blocked: &BlockedRecords<'_>) -> (Vec<Fix>, Option<Millis>) {
    let roll_after = blocked.case.topic.config.roll_after.limit();
    if !is_untimed(blocked) {
        let lag = blocked.lower_max_lag("so that the segment is due and is cleaned once closed");
        return (Vec::from_iter(lag), roll_after.into_iter().chain(blocked.reached_lag()).min());
    }
    // A maximum lag forces no pass over a segment that starts without a timestamp.
    let roll = roll_after.is_none_or(|age| age > SHORT_ROLL).then(|| {
        let why = "Lower segment.ms, so that the segment is due. Undo it after the pass.";
        blocked.set(why, "segment.ms", "1000")
    });
    let ratio_holds = blocked.case.topic.config.dirty_ratio != Some(0.0)
        && cleaner::pass_follows_roll(&blocked.case.log()) != Some(true);
    let ratio = ratio_holds.then(|| blocked.drop_ratio());
    (roll.into_iter().chain(ratio).collect(), roll_after)
}

fn nudge(blocked: &BlockedRecords<'_>, of_age: Option<Millis>, roll_after: Option<Millis>) -> Fix {
    let risks = Risks::with_roll_after(blocked.case, roll_after);
    // A command that is pasted unread must not destroy records that nothing replaces.
    let loses_records = risks.0.iter().any(|risk| matches!(risk, Risk::Keyless(_)));
    let (caveat, force) = match risks.guard() {
        None => (String::new(), false),
        Some(Guard::Warn) => (format!(" {risks}"), false),
        Some(Guard::Refuse) => (format!(" It is refused for now. {risks}"), false),
        Some(Guard::TakesForce) if loses_records => {
            (format!(" {risks} Copy what matters elsewhere, and only then add --force."), false)
        }
        Some(Guard::TakesForce) => (format!(" It takes --force. {risks}"), true),
    };
    let waits =
        of_age.map(|time| format!(", after {} when min.compaction.lag.ms is over", text::instant(time)));
    let why = format!(
        "Close the segment with an empty transaction, which writes no record{}.{caveat}",
        waits.unwrap_or_default()
    );
    blocked.case.topic.fix(why, Operation::Nudge { force })
}

fn on_redpanda(blocked: &BlockedRecords<'_>, rolls_at: Option<Millis>, then_cleaned: bool) -> Finding {
    let closes = match rolls_at {
        Some(time) => {
            format!("Redpanda closes it at about {}, going by the first timestamp", text::instant(time))
        }
        None => "With segment.ms=-1, only its size, an election or a restart closes it".to_owned(),
    };
    let because = format!(
        "what this leader has written is too small and too young to have rolled, so the newer record is in the active segment. {closes}."
    );
    let can_be_sooner = blocked.case.topic.config.roll_after.limit().is_none_or(|age| age > 600_000);
    let sooner = blocked.roll_redpanda_sooner();
    let clears = match rolls_at {
        Some(_) if then_cleaned => Clears::ByItself,
        Some(_) => Clears::Unknown,
        None => Clears::NeedsWrite,
    };
    blocked.note(Code::ActiveSegment, &because).clears(clears).with_fix(can_be_sooner.then_some(sooner))
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn an_idle_topic_keeps_its_old_value_until_a_write_closes_the_segment() {
        let topic = Example::topic(&[("segment.ms", "60000")]);
        topic.write("a=1 a=2");
        topic.wait(HOUR);
        assert_eq!(topic.finds(Code::ActiveSegment), Some((Info, 1)));
        topic.write("b=1");
        assert_eq!(topic.finds(Code::ActiveSegment), None);
    }
}
