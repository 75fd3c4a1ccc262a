use super::*;

pub(crate) static RULE: Rule = Rule {
    summary: "A pass is due, and has not yet come",
    severity: "info",
    what: "Nothing holds the cleaner back, and there is no evidence that the partition has waited for longer \
           than --grace.",
    why: "The cleaner sleeps for log.cleaner.backoff.ms (15s by default) between idle rounds, and takes the \
          dirtiest log first.",
    fix: "Wait. `cleanpoint verify --wait` returns as soon as the pass is done.",
};

pub(super) fn finding(blocked: &BlockedRecords<'_>) -> Finding {
    let topic = blocked.case.topic;
    let may_stop_short = blocked.case.view.may_stop_short;
    let is_damaged = !blocked.case.facts.damage.is_empty();
    let because = match topic.context.is_live() {
        true if is_damaged => "a pass is due, but the log is damaged, and the pass may fail.",
        true if may_stop_short => {
            "a pass is due. It may fill its key map first, and the dirty ratio then decides on the next."
        }
        true => "nothing holds the cleaner back, so its next pass removes them.",
        false => "a pass is due. Files alone do not show whether a cleaner is running.",
    };
    let fix = topic.fix("Wait for the pass.", Operation::Verify { wait: 5 * 60_000 });
    let clears = if may_stop_short || is_damaged { Clears::Unknown } else { Clears::ByItself };
    blocked.note(Code::AwaitingCleaner, because).clears(clears).with_fix([fix])
}

#[cfg(test)]
mod tests {
    use crate::diagnose::tests::example::*;
    use crate::model::Code;

    #[test]
    fn an_old_value_that_nothing_holds_back_waits_for_the_next_pass() {
        let topic = Example::topic(&[ROLL_ALWAYS, ANY_RATIO]);
        topic.write("a=1 a=2 b=1");
        assert_eq!(topic.finds(Code::AwaitingCleaner), Some((Info, 1)));
        topic.clean();
        assert_eq!(topic.finds(Code::AwaitingCleaner), None);
    }
}
