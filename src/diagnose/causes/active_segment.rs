use super::held::{HISTORY, Held};
use crate::diagnose::nudge::Guard;
use crate::dialect::{self, Dialect, Hold};
use crate::finding::{Clears, Finding, Fix, Rule, Severity};
use crate::keys::internal::TRANSACTIONS_TOPIC;
use crate::{Millis, text};

pub(super) static RULE: Rule = Rule {
    code: "active-segment",
    summary: "The newer record is in the segment that is still being written",
    severity: "info",
    what: "The record that replaces the old one lies in the active segment. On Redpanda, which does not show \
           its segments, the log is too small and too young to have rolled.",
    why: "The cleaner reads only closed segments. Kafka closes one only when something is appended, so an idle \
          topic never compacts, whatever segment.ms and max.compaction.lag.ms say. Redpanda closes it on the \
          clock, after ten minutes at the least.",
    fix: "Set max.compaction.lag.ms so that the segment is due, then write to the partition. `cleanpoint \
          nudge` does that without a record. On Redpanda, lower segment.ms and wait.",
};

pub(super) fn finding(held: &Held<'_>) -> Finding {
    let (rolls_at, by_clock) = match held.hold() {
        Some(Hold::Active { rolls_at, by_clock }) => (rolls_at, by_clock),
        _ => (None, false),
    };
    match held.case.topic.dialect {
        Dialect::Redpanda => on_redpanda(held, rolls_at.filter(|_| by_clock)),
        _ => on_kafka(held, rolls_at),
    }
}

fn on_kafka(held: &Held<'_>, rolls_at: Option<Millis>) -> Finding {
    let case = held.case;
    let config = &case.topic.config;
    let is_due = rolls_at.is_some_and(|time| time < case.now());
    let by_size = config.segment_bytes.map(|bytes| format!("one that takes it past {}", text::size(bytes)));
    let which_write = match (rolls_at, by_size) {
        _ if is_due => "It is due, so the next write with a current timestamp will".to_owned(),
        (Some(time), Some(size)) => format!("The first write after {} will, or {size}", text::instant(time)),
        (Some(time), None) => format!("The first write after {} will", text::instant(time)),
        (None, Some(size)) => format!("It takes {size}"),
        (None, None) => "When it is due is not known".to_owned(),
    };
    let because = format!(
        "the newer record is in the active segment, which the cleaner never reads. Waiting will not help: only a \
         write closes a segment. {which_write}."
    );

    let segment = held.first_segment();
    let of_age = segment
        .zip(config.min_lag.filter(|lag| *lag > 0))
        .map(|(s, lag)| s.max_timestamp.saturating_add(lag));
    let of_age = of_age.filter(|time| *time > case.now());
    let is_ready = is_due && dialect::pass_follows_roll(&case.log()) == Some(true);
    let lag =
        held.lower_max_lag("so that the segment is due and is cleaned once closed").filter(|_| !is_ready);
    let waits = of_age.map(|time| format!(", after {} when the minimum lag is over", text::instant(time)));
    let risk = Guard::of(case).map(|guard| format!(" It takes --force. {}.", guard.risk()));
    let flags = risk.as_ref().map(|_| "--force");
    let why = format!(
        "Close the segment with an empty transaction, which writes no record{}.{}",
        waits.unwrap_or_default(),
        risk.unwrap_or_default()
    );
    let nudge = Fix::command(why, case.topic.commands.cleanpoint("nudge", flags.as_slice()));
    let nudge = match case.topic.facts.name() {
        TRANSACTIONS_TOPIC => Fix::advice(
            "Wait for the next transaction whose id belongs to this partition. No client can write here.",
        ),
        _ if lag.is_none() => nudge.destroying(HISTORY),
        _ => nudge,
    };
    held.finding(&RULE, Severity::Info, &because)
        .clearing(Clears::NeedsWrite, of_age)
        .with_fix(lag)
        .with_fix([nudge])
}

fn on_redpanda(held: &Held<'_>, rolls_at: Option<Millis>) -> Finding {
    let closes = match rolls_at {
        Some(time) => {
            format!("Redpanda closes it at about {}, going by the first timestamp", text::instant(time))
        }
        None => "With segment.ms=-1, only its size, an election or a restart closes it".to_owned(),
    };
    let because = format!(
        "the log is too small and too young to have rolled, so the newer record is in the active segment. {closes}."
    );
    let can_be_sooner = held.case.topic.config.roll_after.limit().is_none_or(|age| age > 600_000);
    let sooner =
        held.set("Close segments after ten minutes, the least that Redpanda allows.", "segment.ms=600000");
    let clears = if rolls_at.is_some() { Clears::ByItself } else { Clears::NeedsWrite };
    held.finding(&RULE, Severity::Info, &because)
        .clearing(clears, None)
        .with_fix(can_be_sooner.then_some(sooner))
}
