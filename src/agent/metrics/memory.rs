//! The series of what the agent remembers: losses, erasures, and its own state.

use super::exposition::{Exposition, Histogram, seconds};
use crate::agent::{ERASURE_BUCKETS, Erasures, Status, TopicStatus};

pub(super) fn render(out: &mut Exposition, status: &Status) {
    let help = "Whether a disk has failed the agent, so that it reads more, or would forget at a restart.";
    out.unlabelled("state_degraded", help, f64::from(status.is_degraded));
    let help = "Times that a topic's state could not be saved.";
    out.unlabelled("state_write_failures_total", help, status.effort.state_write_failures as f64);
    let index_bytes: u64 = status.topics.iter().map(|topic| topic.remembered.index_bytes).sum();
    out.unlabelled("index_bytes", "The size of the key indexes, in memory and on disk.", index_bytes as f64);

    let mut of_topics = |name, help, value: fn(&TopicStatus) -> Option<f64>| {
        out.family((name, help), ["topic"], status.topics.iter().map(|one| ([&one.report.name], value(one))));
    };
    let help = "Passes after which a replica was compared with what the agent remembered.";
    of_topics("verified_passes_total", help, |topic| Some(topic.verified_passes as f64));
    let help = "Keys whose latest value went unexplained, until that is acknowledged.";
    of_topics("keys_lost", help, |topic| Some(topic.remembered.keys_lost as f64));
    let help = "Deleted keys that came back with no new write, until that is acknowledged.";
    of_topics("keys_resurrected", help, |topic| Some(topic.remembered.keys_resurrected as f64));
    of_topics("pending_erasures", "Deletes whose old value is still readable.", |topic| {
        topic.has_all_figures().then_some(topic.remembered.pending_erasures as f64)
    });
    let help = "When the agent saw the oldest delete whose old value is still readable.";
    of_topics("oldest_pending_erasure_timestamp_seconds", help, |topic| {
        seconds(topic.remembered.oldest_pending_erasure)
    });

    // A delete is pending first, so the series start at zero, and a topic with no deletes costs none.
    let deleting = status
        .topics
        .iter()
        .filter(|topic| topic.remembered.erasures.count + topic.remembered.pending_erasures > 0);
    let samples = deleting.map(|topic| {
        let Erasures { count, millis, within } = topic.remembered.erasures;
        let buckets = ERASURE_BUCKETS.map(|bound| bound as f64).into_iter().zip(within).collect();
        (topic.report.name.as_str(), Histogram { count, sum: millis as f64 / 1e3, buckets })
    });
    out.histogram(
        ("erasure_seconds", "From a delete being seen to its old value being unreadable."),
        "topic",
        samples,
    );
}
