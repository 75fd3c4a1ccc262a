use super::dirty_ratio::force_a_pass;
use super::*;
use crate::diagnose::cleaner::Doubt;

pub(crate) static RULE: Rule = Rule {
    summary: "The evidence does not single out one cause",
    severity: "info",
    what: "The counts are exact, but the cause is open. Most often the range of the dirty ratio straddles its \
           threshold. Settings that are not known, a reader or broker that hides segments, and a broker of \
           an unknown kind lead here too.",
    why: "The cleaner point is not on the protocol, and a pass that removes nothing leaves no trace of itself.",
    fix: "Give --cleaner-log or --data-dir, which show the cleaner point, or --assume-config for missing \
          settings. Setting max.compaction.lag.ms makes the ratio irrelevant.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let topic = blocked.case.topic;
    let doubt = match blocked.hold() {
        Some(Obstacle::Undetermined(Doubt::Software)) => Doubt::Software,
        Some(Obstacle::Undetermined(doubt)) if topic.shows_policy => doubt,
        _ => Doubt::Settings,
    };
    let (because, fix) = match doubt {
        Doubt::CleanerPoint => (
            format!(
                "the dirty ratio is {} against a threshold of {}, so a pass may or may not be due.",
                blocked.ratio(),
                topic.config.dirty_ratio.unwrap_or(1.0)
            ),
            force_a_pass(blocked),
        ),
        Doubt::CleanedMeanwhile => (
            "the cleaner was at work during every attempt to read, and some have gone since.".to_owned(),
            Some(Fix::advice("Check again once the pass is over.")),
        ),
        Doubt::Settings => {
            let names = topic.config.missing_for_a_pass();
            let because = match topic.shows_policy {
                true => "the cause depends on settings that are not known",
                false => "the topic may not be compacted at all. These settings are not known",
            };
            (format!("{because}: {}.", names.join(", ")), Some(topic.supply(&names)))
        }
        Doubt::Segments if topic.dialect == Dialect::Redpanda => (
            "Redpanda does not show its segments, so the newer record may be in the active one, or wait for the \
             dirty ratio."
                .to_owned(),
            Some(blocked.roll_redpanda_sooner()),
        ),
        Doubt::Segments => (
            "the librdkafka reader does not see segments, on which the cause depends.".to_owned(),
            Some(Fix::advice("Use a login that --reader wire has, or --data-dir.")),
        ),
        Doubt::Software => {
            ("this broker is neither Kafka nor Redpanda, and its rules are not known.".to_owned(), None)
        }
    };
    let finding = blocked.note(Code::Undetermined, &because).clears(Clears::Unknown);
    match forecast::clears_in(blocked).filter(|_| doubt == Doubt::CleanerPoint) {
        None => finding.with_fix(fix),
        expected_in => Finding { expected_in, ..finding }.with_fix(forecast::sooner(blocked, expected_in)),
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn without_the_threshold_a_closed_segment_may_or_may_not_be_due() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a=2 b=1");
        assert_eq!(topic.finds(Code::Undetermined), None);
        let found = topic.finds_if(Code::Undetermined, |facts| {
            facts.subject.settings.remove("min.cleanable.dirty.ratio");
        });
        assert_eq!(found, Some((Info, 1)));
    }
}
