//! What plain `demo` shows: one small cluster, and the commands that find and fix what is wrong with it.

use std::time::Duration;

use enum_map::enum_map;

use super::stories::write_stock_levels;
use super::{empty_cluster, options};
use crate::commands::compact;
use crate::commands::diff::{self, NamedTopic};
use crate::commands::erase::report::View;
use crate::commands::erase::{self, Request};
use crate::commands::explain::everywhere;
use crate::commands::verify::report::ViewStyle;
use crate::cure::{CureOptions, Run};
use crate::input::expect::Assertions;
use crate::keys::KeyList;
use crate::model::{Absent, Side};
use crate::nudge::NudgeOptions;
use crate::observe::mirror::MirrorOptions;
use crate::observe::{self, CheckOptions, Selection};
use crate::output::Report;
use crate::output::check::{CheckReport, Listing};
use crate::reference::{Broker, Config, Log, NewRecord};
use crate::source::Source;
use crate::source::reference::ReferenceSource;
use crate::{Error, ErrorKind, Result};

const CUSTOMERS: &str = "customers";
const COPY: &str = "customers-v2";
const SESSIONS: &str = "sessions";
const CHANGELOG: &str = "billing-totals-changelog";
const ID: &str = "407";

pub(super) struct Step {
    pub title: &'static str,
    pub command: String,
    pub report: String,
}

pub(super) fn play() -> Result<Vec<Step>> {
    let source = shop()?;
    let state = tempfile::tempdir().map_err(|cause| Error::new(ErrorKind::Output, cause))?;
    let cure = CureOptions { wait: 300_000, nudge: NudgeOptions::default(), state_dir: state.path().into() };
    let check = CheckOptions { deep: false, ..options() };
    let run =
        Run { source: &source, options: &cure, progress: &check.budget.progress, tell: &|_| {}, deadline: 0 };
    Ok(vec![
        Step {
            title: "A disk is filling",
            command: "check".to_owned(),
            report: CheckReport::new(
                observe::check(&source, &Selection::default(), &check)?,
                false,
                Listing::default(),
            )
            .terminal(),
        },
        Step {
            title: "Free it now",
            command: format!("compact -t {SESSIONS} --execute"),
            report: compact::compact(run.restarted(), &Selection::of(SESSIONS), &check, true)?.terminal(),
        },
        Step {
            title: "A customer asks to be forgotten",
            command: format!("explain {ID}"),
            report: everywhere::search(
                &source,
                &Selection { any_policy: true, ..Selection::default() },
                customer()?,
                &check,
            )?
            .terminal(),
        },
        Step {
            title: "Erase the id, and prove it",
            command: format!("erase -t {CUSTOMERS} {ID} --execute"),
            report: erase_customer(run.restarted(), &check)?,
        },
        Step {
            title: "Does a copy agree?",
            command: format!("diff -t {CUSTOMERS} --to-topic {COPY}"),
            report: compare_with_copy(&source, &check)?,
        },
    ])
}

fn shop() -> Result<ReferenceSource> {
    let source = empty_cluster(Log::new(Config::new(Broker::Kafka4_3)).now());
    write_stock_levels(&source, "inventory")?;
    let mut world = source.world();
    for topic in [CUSTOMERS, SESSIONS, CHANGELOG] {
        world.create_topic(topic, 1, 1, &[])?;
    }
    world.write(CUSTOMERS, 0, |log| log.append((1..=500).map(customer_record)))?;
    let total = |id| NewRecord::new(format!("{id}"), "19.90");
    world.write(CHANGELOG, 0, |log| log.append((1..=500).map(total)))?;
    for _ in 0..40 {
        let session = |number| NewRecord::new(format!("s{number:04}"), [b'.'; 1_000]);
        world.write(SESSIONS, 0, |log| log.append((0..200).map(session)))?;
    }
    world.run_for(Duration::from_secs(60));
    drop(world);
    Ok(source)
}

fn customer_record(id: u32) -> NewRecord {
    NewRecord::new(format!(r#"{{"id":{id}}}"#), format!(r#"{{"email":"{id}@example.com"}}"#))
}

fn customer() -> Result<Absent> {
    Ok(Absent { list: KeyList::of("the command line", [ID.as_bytes()])?, require_absent: false })
}

fn erase_customer(run: Run<'_>, check: &CheckOptions) -> Result<String> {
    let (selection, assertions) =
        (Selection::of(CUSTOMERS), Assertions { absent: Some(customer()?), ..Assertions::default() });
    let request = Request {
        selection: &selection,
        assertions: &assertions,
        missed: None,
        compacts: true,
        execute: true,
    };
    let report = erase::erase(run, &request, check)?;
    Ok(View { report: &report, assertions: &assertions, style: ViewStyle::default() }.terminal())
}

/// The copy has every record but the tombstone, and has gone on past it.
fn compare_with_copy(source: &ReferenceSource, options: &CheckOptions) -> Result<String> {
    source.world().create_topic(COPY, 1, 1, &[])?;
    source.world().write(COPY, 0, |log| log.append((1..=500).map(customer_record)))?;
    for topic in [CUSTOMERS, COPY] {
        source.world().write(topic, 0, |log| log.append([customer_record(501)]))?;
    }
    let named = |name| NamedTopic { source: source as &dyn Source, options, name };
    let topics = enum_map! { Side::Source => named(CUSTOMERS), Side::Copy => named(COPY) };
    Ok(diff::diff(topics, MirrorOptions::default())?.terminal())
}
