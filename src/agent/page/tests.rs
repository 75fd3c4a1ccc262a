//! The page's figures, on the reference log. tests/live/agent/page.rs has what takes a browser.

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::agent::Config;
use crate::agent::plan::ReadQueue;
use crate::agent::watchlist::Watchlist;
use crate::reference::{self, Broker, NewRecord};
use crate::source::reference::ReferenceSource;

/// The status of a cluster with one topic, `t`, an hour after a value was deleted and its segment closed.
fn status(settings: &[(&str, &str)]) -> Status {
    let source = Arc::new(ReferenceSource::new(reference::Config::new(Broker::Kafka4_3)));
    source.world().create_topic("t", 1, 1, &[&[("segment.ms", "1000")], settings].concat()).unwrap();
    for records in [vec![NewRecord::new("a", "1"), NewRecord::tombstone("a")], vec![NewRecord::new("b", "1")]]
    {
        source.world().write("t", 0, |log| log.append(records)).unwrap();
        source.world().run_for(Duration::from_secs(3_600));
    }
    let mut list = Watchlist::new(Config::default()).unwrap();
    list.connect(source);
    list.round();
    while let Some(plan) = ReadQueue::ALL.into_iter().find_map(|queue| list.plan(queue)) {
        let done = plan.run(list.source().unwrap());
        list.take_results(done);
    }
    list.status()
}

#[test]
fn tombstones_get_a_verdict_that_fits_their_state() {
    let verdict = |status: &Status| {
        let view = Page::new(status, "topic=t", status.at).cards.remove(0).tombstones.unwrap();
        format!("{} {}", view.verdict, view.reason)
    };
    assert!(verdict(&status(&[])).starts_with("No action is needed. None has outlived"));
    let mut expired = status(&[("delete.retention.ms", "60000")]);
    assert!(verdict(&expired).starts_with("No action is needed. 1 tombstone is up to 58m"));
    Arc::make_mut(&mut expired.topics[0]).report.complete = false;
    assert!(verdict(&expired).starts_with("Not known."));
    let blocked =
        verdict(&status(&[("min.compaction.lag.ms", "0"), ("delete.retention.ms", &i64::MAX.to_string())]));
    assert!(!blocked.starts_with("No action"), "{blocked}");
}

#[test]
fn a_chart_marks_passes_and_leaves_a_gap_for_an_outage() {
    let (mut status, mut history) = (status(&[]), History::default());
    for (passes, is_down) in [(7, false), (9, false), (9, true), (9, false), (9, false)] {
        status.at += 60_000;
        status.outage = is_down.then(|| "down".to_owned());
        Arc::make_mut(&mut status.topics[0]).verified_passes = passes;
        history.record(&status);
    }
    let chart = Page::with_history(&status, &history, "topic=t", status.at).cards.remove(0).charts.remove(0);
    assert_eq!((chart.passes, &*chart.pass_marks), (2, "M250 0V100"));
    assert_eq!(chart.line, "M0 100L250 100h0M750 100L1000 100h0");

    Arc::make_mut(&mut status.topics[0]).report.id = Some(uuid::Uuid::max());
    history.record(&status);
    assert_eq!(history.of("t").samples.len(), 1, "a topic that was created again starts afresh");
    status.topics.clear();
    history.record(&status);
    assert!(history.of("t").samples.is_empty());
}

#[test]
fn five_thousand_topics_make_a_page_no_larger_than_fifty_do() {
    let (mut status, mut history) = (status(&[]), History::default());
    let model = status.topics.remove(0);
    for number in 0..5_000 {
        let mut topic = (*model).clone();
        topic.report.name = format!("topic-{number:04}");
        topic.report.replicas[0].space.as_mut().unwrap().reclaimable = number;
        status.topics.push(Arc::new(topic));
    }
    for _ in 0..2 {
        status.at += 60_000;
        history.record(&status);
    }
    let page = |query| Page::with_history(&status, &history, query, status.at);
    let first_row = |query| page(query).list.map(|list| (list.rows[0].name.clone(), list.extent)).unwrap();
    assert_eq!(first_row("sort=waste"), ("topic-4999".into(), "1 to 50 of 5,000 topics".into()));
    assert_eq!(
        first_row("sort=name&page=999"),
        ("topic-4950".into(), "4,951 to 5,000 of 5,000 topics".into())
    );
    assert_eq!(first_row("filter=TOPIC-123"), ("topic-1239".into(), "10 matching, of 5,000 topics".into()));
    assert!(page("").to_string().len() < 150_000);
}
