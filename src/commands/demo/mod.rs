//! The real commands on the reference log: a tour of them, and short stories whose scenes each end in a `check`.

pub(crate) mod flags;
mod moving;
mod report;
mod stories;
mod tour;

pub(crate) use self::moving::moving_cluster;
pub(crate) use self::stories::STORIES;
use crate::diagnose::Diagnosis;
use crate::observe::{self, CheckOptions, Selection};
use crate::reference::{Broker, Config, Log};
use crate::scan::Budget;
use crate::source::reference::ReferenceSource;
use crate::{Millis, Result};

pub(crate) struct Story {
    /// As the command line takes it.
    pub name: &'static str,
    pub title: &'static str,
    pub topic: &'static str,
    pub scenes: &'static [Scene],
}

pub(crate) struct Scene {
    /// What `act` does. What comes of it is for the report to say.
    pub narration: &'static str,
    act: fn(&ReferenceSource, &str) -> Result<()>,
}

impl Story {
    /// One report for each scene.
    pub fn play(&self) -> Result<Vec<Diagnosis>> {
        let source = empty_cluster(Log::new(Config::new(Broker::Kafka4_3)).now());
        let play = |scene: &Scene| {
            (scene.act)(&source, self.topic)?;
            observe::check(&source, &Selection::of(self.topic), &options())
        };
        self.scenes.iter().map(play).collect()
    }
}

/// One cluster with the topic of each story, as its first scene leaves it.
fn cluster(start: Millis) -> Result<ReferenceSource> {
    let source = empty_cluster(start);
    STORIES.iter().try_for_each(|story| (story.scenes[0].act)(&source, story.topic))?;
    Ok(source)
}

fn empty_cluster(start: Millis) -> ReferenceSource {
    let source = ReferenceSource::starting_at(Config::new(Broker::Kafka4_3), start);
    source.world().disk_bytes = Some(100 << 30);
    source
}

fn options() -> CheckOptions {
    let budget = Budget { threads: 1, ..Budget::default() };
    CheckOptions { deep: true, budget, ..CheckOptions::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::Diagnosis;
    use crate::diagnose::Verdict::{Clean, Problem, Waiting};

    #[test]
    fn each_story_shows_what_it_is_there_for() {
        let [tutorial, healthy, tombstone, stalled] = STORIES.each_ref().map(|story| story.play().unwrap());
        let verdicts = |reports: &[Diagnosis]| reports.iter().map(Diagnosis::verdict).collect::<Vec<_>>();
        let codes =
            |report: &Diagnosis| report.findings().map(|finding| finding.code.into_str()).collect::<Vec<_>>();
        assert_eq!(
            (verdicts(&tutorial), codes(&tutorial[0])),
            (vec![Waiting, Clean], vec!["active-segment"])
        );
        assert_eq!((verdicts(&healthy), codes(&healthy[0])), (vec![Clean], vec![]));
        assert!(verdicts(&stalled) == [Problem] && codes(&stalled[0]) == ["cleaner-stalled"]);

        let states = tombstone
            .iter()
            .map(|report| report.topics[0].replicas[0].tombstones.into_array().map(|state| state.count));
        assert_eq!(states.collect::<Vec<_>>(), [[0, 1, 0, 0], [0, 0, 1, 0], [0; 4]]);
    }

    #[test]
    fn the_stories_share_a_cluster() {
        let report =
            observe::check(&cluster(1_700_000_000_000).unwrap(), &Selection::default(), &options()).unwrap();
        assert_eq!((report.topics.len(), report.verdict()), (STORIES.len(), Problem));
    }
}
